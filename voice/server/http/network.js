// How a call or a bot reaches its service: by the proxy and certificate variables that the core's
// model requests obey, read as the core reads them.

import { readFileSync, statSync } from "node:fs";
import { BlockList, isIP } from "node:net";
import { homedir } from "node:os";
import tls from "node:tls";

const MAX_PEM_BYTES = 16 << 20;
/** These addresses mean something else to a proxy than they do here. */
const LOCAL = "localhost, 127.0.0.0/8, 0.0.0.0, 169.254.0.0/16, ::1, ::";

/**
 * @param {URL} url
 * @returns {{ name: string, address: URL } | undefined} `name` is the variable that gives it.
 */
export function proxyFor(url) {
  const { env } = process;
  const own = ["wss:", "https:"].includes(url.protocol) ? "https_proxy" : "http_proxy";
  const name = [own, own.toUpperCase(), "all_proxy", "ALL_PROXY"].find((it) => env[it]);
  const direct = `${LOCAL},${env.no_proxy || env.NO_PROXY || ""}`.toLowerCase().split(",");
  const host = url.hostname.replace(/^\[|\]$/g, "");
  if (!name || direct.some((entry) => covers(entry.trim(), host))) return undefined;
  const value = env[name]?.trim() ?? "";
  const address = value.includes("://") ? value : `http://${value}`;
  // The value stays out of the message: it may hold a password.
  if (!/^https?:/i.test(address) || !URL.canParse(address))
    throw new Error(`${name} must be the URL of an http:// or https:// proxy`);
  return { name, address: new URL(address) };
}

/**
 * @param {string} entry A domain, an address, a range of addresses, or `*`.
 * @param {string} host
 */
function covers(entry, host) {
  if (entry === "*") return true;
  const family = isIP(host);
  if (!family) return entry !== "" && `.${host}`.endsWith(entry.replace(/^(\*?\.)?/, "."));
  const width = family === 4 ? 32 : 128;
  const [start = "", bits = String(width)] = entry.split("/");
  if (isIP(start) !== family || !/^\d+$/.test(bits) || Number(bits) > width) return false;
  const [range, type] = [new BlockList(), /** @type {"ipv4" | "ipv6"} */ (`ipv${family}`)];
  range.addSubnet(start, Number(bits), type);
  return range.check(host, type);
}

/**
 * Node reads `NODE_EXTRA_CA_CERTS` only as it starts, before any `.env`, and not `SSL_CERT_FILE`.
 * @returns {string[] | undefined} Nothing if Node's own choice is all there is.
 */
export function certificates() {
  const files = [process.env.NODE_EXTRA_CA_CERTS, process.env.SSL_CERT_FILE];
  /** @type {{ rootCertificates: readonly string[], getCACertificates?: (type: string) => string[] }} */
  const { rootCertificates, getCACertificates: stored } = tls;
  const added = [...(stored?.("system") ?? []), ...files.flatMap(readPem)];
  return added.length > 0 ? [...(stored?.("default") ?? rootCertificates), ...added] : undefined;
}

/** @param {string | undefined} name */
function readPem(name) {
  if (!name) return [];
  const path = name.replace(/^~(?=\/)/, homedir);
  try {
    const about = statSync(path);
    return about.isFile() && about.size <= MAX_PEM_BYTES ? [readFileSync(path, "utf8")] : [];
  } catch {
    // As in Node, a file that cannot be read stops nothing.
    return [];
  }
}
