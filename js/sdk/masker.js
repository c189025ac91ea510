// Masks text by the rules, and with the secrets, that a session in the same folder would use.

const { loadAddon } = require("../engine/addon.js");
const { envJson, toJson } = require("../engine/json.js");

/** @type {typeof import("../../index.js").createSecretMasker} */
function createSecretMasker(options = {}) {
  const native = new (loadAddon().NativeMasker)(toJson(options), envJson());
  return {
    mask: (text) => native.mask(text) ?? text,
    holdsSecret: (content) =>
      native.holdsSecret(Buffer.isBuffer(content) ? content : Buffer.from(content)),
    refresh: () => native.refresh(envJson()),
  };
}

module.exports = { createSecretMasker };
