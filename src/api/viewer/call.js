// Requests to deskd under the page's own address, which holds the link's token and any prefix that a proxy adds.

const BODY_TIMEOUT_MS = 60_000;
const DATE_HEADER_ERROR_MS = 3000;

let clockOffsetMs = 0;

/** deskd's "no", or with the code "unreachable" the lack of any answer from it. */
export class Refusal extends Error {
  /** @param {{code?: string, message?: string, details?: {status?: string, closed_reason?: string}}} error */
  constructor({ code = "unreachable", message = "deskd did not answer.", details = {} } = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }

  get endsLink() {
    return this.code === "gone" || this.code === "unauthenticated";
  }
}

/** Any other exception is a bug, and is not to be hidden. @param {unknown} error */
export function asRefusal(error) {
  if (error instanceof Refusal) return error;
  throw error;
}

/** The host's time, since leases and links end by its clock. */
export const now = () => Date.now() + clockOffsetMs;

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Gives what `read` makes of a successful answer, or throws a Refusal. The answer must begin within `timeoutMs`.
 * @template T
 * @param {string} path @param {(response: Response) => Promise<T>} read @param {number} timeoutMs @param {object} [body]
 */
export async function call(path, read, timeoutMs, body) {
  const abort = new AbortController();
  let timer = setTimeout(() => abort.abort(), timeoutMs);
  let refusal = new Refusal();
  try {
    const response = await fetch(location.pathname + path, {
      method: body ? "POST" : "GET",
      headers: { Accept: "application/json", "Content-Type": "application/json" },
      body: JSON.stringify(body),
      cache: "no-store",
      signal: abort.signal,
    });
    clearTimeout(timer);
    timer = setTimeout(() => abort.abort(), body ? timeoutMs : BODY_TIMEOUT_MS);
    const offsetMs = Date.parse(response.headers.get("Date") ?? "") - Date.now();
    clockOffsetMs = Math.abs(offsetMs) > DATE_HEADER_ERROR_MS ? offsetMs : 0;
    if (response.ok) return await read(response);
    const error = await response.json();
    if (error.code) refusal = new Refusal(error);
  } catch {
    // The link failed or timed out, or a proxy answered in deskd's place.
  } finally {
    clearTimeout(timer);
  }
  throw refusal;
}
