// Who gets in.
//
// Signing in gives a browser two secrets. The cookie opens the page and nothing else, because
// browsers send a host's cookies to every port of it, and so to any other local server. The key
// opens the API and the socket. The page keeps it in localStorage, which no other port can read.
// Both belong to one sign-in, which the server can end.

import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import { hostname } from "node:os";
import { Failure } from "../failure.js";
import { Guesses } from "./guesses.js";
import { SignIns } from "./sign-ins.js";
import { newToken, Token } from "./token.js";

/** @import { IncomingMessage } from "node:http" */

/** The longest that browsers allow. */
const LINK_SECONDS = 400 * 24 * 3600;
/** A password is for a server that other machines reach, and not all of those are the user's. */
const PASSWORD_SECONDS = 30 * 24 * 3600;
const SINGLE_USE_MS = 2 * 60_000;
const HOST = /^(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::(\d{1,5}))?$/;

/** @param {string} text */
const digest = (text) => createHash("sha256").update(text).digest();

/**
 * @param {string} given
 * @param {string} expected
 */
const isSame = (given, expected) => timingSafeEqual(digest(given), digest(expected));

/** @param {IncomingMessage} request */
const hostOf = (request) => request.headers.host?.toLowerCase() ?? "";

/** @param {IncomingMessage} request */
const cookieName = (request) => `gitagent-${HOST.exec(hostOf(request))?.[3] ?? "web"}`;

/**
 * @param {IncomingMessage} request
 * @param {string} value
 * @param {number} seconds
 */
function cookie(request, value, seconds) {
  const secure = request.headers.origin?.startsWith("https:") ? "; Secure" : "";
  return `${cookieName(request)}=${value}; Path=/; Max-Age=${seconds}; HttpOnly; SameSite=Lax${secure}`;
}

export class Gate {
  #config;
  #token = new Token();
  #signIns = new SignIns();
  #guesses = new Guesses();
  #singleUse = { token: "", until: 0 };

  /** @param {import("../config.js").Config} config */
  constructor(config) {
    this.#config = config;
  }

  /** With a password, the token opens nothing. */
  get wantsPassword() {
    return this.#config.password !== undefined;
  }

  /** @param {number} port */
  launchUrl(port, token = this.#token.value) {
    const { host, isLoopback } = this.#config;
    const isLocal = isLoopback || host === "0.0.0.0" || host === "::";
    const name = isLocal ? "localhost" : isIP(host) === 6 ? `[${host}]` : host;
    return `http://${name}:${port}/${this.wantsPassword ? "" : `?token=${token}`}`;
  }

  /**
   * For the browser's command line, which other users of the machine can list.
   * @param {number} port
   */
  singleUseUrl(port) {
    this.#singleUse = { token: newToken(), until: Date.now() + SINGLE_USE_MS };
    return this.launchUrl(port, this.#singleUse.token);
  }

  /**
   * Refuses another site's page, also one whose name has been pointed at this machine.
   * @param {IncomingMessage} request
   */
  checkSource(request) {
    const host = hostOf(request);
    const [, address, name = address] = HOST.exec(host) ?? [];
    if (!name || !this.#answersTo(name)) {
      throw new Failure(
        403,
        "This server does not answer to that host name. Use localhost, or list the name in GITAGENT_ALLOWED_HOSTS.",
      );
    }
    const { origin, "sec-fetch-site": site = "none", "sec-fetch-dest": dest } = request.headers;
    const isOwnOrigin = [undefined, `http://${host}`, `https://${host}`].includes(origin);
    const isLink = dest === "document" && request.method === "GET";
    if (!isOwnOrigin || !(isLink || site === "none" || site === "same-origin"))
      throw new Failure(403, "This server does not answer pages of another origin.");
  }

  /** @param {string} given */
  takesToken(given) {
    if (this.wantsPassword) return false;
    if (isSame(given, this.#token.value)) return true;
    const isValid = Date.now() < this.#singleUse.until && isSame(given, this.#singleUse.token);
    if (isValid) this.#singleUse.until = 0;
    return isValid;
  }

  /**
   * @param {IncomingMessage} request
   * @param {string} username
   * @param {string} password
   */
  checkPassword(request, username, password) {
    const address = request.socket.remoteAddress ?? "";
    if (this.#guesses.areSpent(address))
      throw new Failure(429, "There were too many wrong passwords. Try again in 15 minutes.");
    const expected = JSON.stringify([this.#config.username, this.#config.password]);
    if (isSame(JSON.stringify([username, password]), expected)) return;
    this.#guesses.count(address);
    throw new Failure(401, "The user name or the password is wrong.");
  }

  /**
   * The headers that sign a browser in. The page takes the key out of its address at once.
   * @param {IncomingMessage} request
   */
  welcome(request) {
    // A browser that is signed in keeps its secrets, which its other tabs are using.
    const id = this.#signInOf(request) ?? newToken();
    const seconds = this.wantsPassword ? PASSWORD_SECONDS : LINK_SECONDS;
    this.#signIns.add(id, seconds);
    return {
      location: `/#key=${this.#derive("key", id, request)}`,
      "set-cookie": cookie(request, `${id}.${this.#derive("cookie", id, request)}`, seconds),
    };
  }

  /**
   * Signing out everywhere also replaces the token, or an old launch link would still let in.
   * @param {IncomingMessage} request
   * @param {boolean} isEverywhere
   * @returns The headers that make the browser forget its cookie.
   */
  signOut(request, isEverywhere) {
    if (isEverywhere) {
      this.#signIns.clear();
      this.#singleUse.until = 0;
      this.#token.replace();
    } else this.#signIns.remove(this.#signInOf(request) ?? "");
    return { "set-cookie": cookie(request, "", 0) };
  }

  /** @param {IncomingMessage} request */
  hasCookie(request) {
    return this.#signInOf(request) !== undefined;
  }

  /**
   * @param {IncomingMessage} request
   * @param {unknown} key
   */
  checkKey(request, key) {
    const id = this.#signInOf(request);
    if (!id || !isSame(String(key), this.#derive("key", id, request)))
      throw new Failure(401, "This browser is not signed in.");
  }

  /** @param {IncomingMessage} request */
  #signInOf(request) {
    for (const pair of (request.headers.cookie ?? "").split(";")) {
      const [name, id = "", proof = ""] = pair.trim().split(/[=.]/);
      if (name !== cookieName(request)) continue;
      if (isSame(proof, this.#derive("cookie", id, request)) && this.#signIns.has(id)) return id;
    }
    return undefined;
  }

  /** @param {string} name */
  #answersTo(name) {
    const { host, isLoopback, allowedHosts } = this.#config;
    if (["localhost", "127.0.0.1", "::1", host, ...allowedHosts].includes(name)) return true;
    const own = hostname().toLowerCase();
    return !isLoopback && (isIP(name) !== 0 || name === own || name === `${own}.local`);
  }

  /**
   * Each address has its own secrets, and a new password signs everyone out.
   * @param {"cookie" | "key"} use
   * @param {string} id
   * @param {IncomingMessage} request
   */
  #derive(use, id, request) {
    const { username, password } = this.#config;
    const facts = JSON.stringify([use, id, hostOf(request), username, password]);
    return createHmac("sha256", this.#token.value).update(facts).digest("hex");
  }
}
