// Reads a log as it arrives, and keeps its last lines.
import { messageOf, request } from "../core/api.js";
import { redraw } from "../core/redraw.js";
import { forget, use } from "../core/resources.js";

export const maxLines = 2000;

/** @typedef {{lines: string[], dropped: number, ended?: boolean, broken?: string}} Log */

/** @type {(url: string) => import("../core/resources.js").Resource<Log>} */
export const logAt = (url) =>
  use(url, async (resource, signal) => {
    // A browser allows only six connections to a server, so a hidden tab gives up its own. It reads anew when it is shown.
    document.addEventListener("visibilitychange", () => resource.data?.ended || forget(url), { signal });
    try {
      const response = await request(url, { signal });
      resource.data = { lines: [], dropped: 0 };
      redraw();
      await readInto(resource.data, response);
    } catch (error) {
      if (resource.data) resource.data.broken = messageOf(error);
      else resource.error = messageOf(error);
    }
    redraw();
  });

/**
 * The server ends every line with a line break, and bounds its length.
 * @type {(log: Log, response: Response) => Promise<void>}
 */
async function readInto(log, response) {
  let partial = "";
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = (partial + chunk.value).split("\n");
    partial = lines.pop() ?? "";
    const all = log.lines.concat(lines);
    log.lines = all.slice(-maxLines);
    log.dropped += all.length - log.lines.length;
    redraw();
  }
  log.ended = true;
}
