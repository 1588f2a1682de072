// Talks to `hawser ui`. Addresses are relative, so each one carries the token.
import { queryOf } from "./address.js";

export const noAnswer = "hawser ui does not answer. If you started it again, open the new address that it printed.";

/**
 * Returns the address of something that belongs to an App.
 * @param {string} key
 * @param {string} part
 * @param {import("./address.js").Params} params
 */
export function appURL(key, part = "", params = {}) {
  const path = ["api", "apps", ...key.split("/").map(encodeURIComponent), part].filter(Boolean).join("/");
  const query = queryOf(params);
  return query ? `${path}?${query}` : path;
}

/**
 * Fails with the server's own words, unless all is well.
 * @param {string} url
 * @param {RequestInit} init
 */
export async function request(url, init) {
  const response = await fetch(url, init).catch(() => {
    throw new Error(noAnswer);
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
