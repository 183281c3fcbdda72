// Trading a link for a key, and giving that key up.
/** @import {Problem} from "./api.js" */
import { asProblem, call, get, WHOLE_HOST } from "./api.js";
import { sleep } from "./pace.js";
import { beginSession, endSession, keepSecret, session } from "./session.js";
import { toast } from "./toast.js";

const SILENCE_MS = 10_000;
const RETRY_MS = 3000;

export const tokenInAddress = () => new URLSearchParams(location.hash.slice(1)).get("token");

/** Kept until deskd has answered for it, so that a failed try does not waste the link. */
let unredeemed = tokenInAddress();

/** Tries until deskd has ended the key. @param {string} secret @param {(problem: Problem) => void} [onFailure] */
async function revoke(secret, onFailure) {
  for (;;) {
    try {
      await call("DELETE", "/v1/console/session", {
        query: WHOLE_HOST,
        secret,
        silenceMs: SILENCE_MS,
        keepalive: true,
      });
      return;
    } catch (error) {
      const problem = asProblem(error);
      if (problem.code === "unauthenticated") return;
      onFailure?.(problem);
    }
    await sleep(RETRY_MS);
  }
}

/** @param {string} token */
async function redeem(token) {
  const former = session.secret;
  try {
    const { secret = "" } = await call("POST", "/v1/console/session", { body: { token }, silenceMs: SILENCE_MS });
    keepSecret(secret);
    if (former) revoke(former);
  } catch (error) {
    // Opening a link a second time must not end the session that it began.
    const { code, message } = asProblem(error);
    if (!former || !["unauthenticated", "invalid_request"].includes(code)) throw error;
    toast(message, true);
  }
}

/** Begins the session or ends it, or throws a Problem and may be called again. */
export async function signIn() {
  if (unredeemed !== null) {
    history.replaceState(null, "", location.pathname);
    await redeem(unredeemed);
    unredeemed = null;
  }
  if (session.secret) beginSession(await get("/v1/me"));
  else endSession("");
}

/** The tab forgets its key at once, whether or not deskd can be told. */
export async function signOut() {
  const { secret } = session;
  endSession("Signing out…");
  if (!secret) return;
  await revoke(secret, ({ message }) =>
    endSession(
      `This tab is signed out, but its key is not revoked yet: ${message} ` +
        "This page keeps trying while it is open. Otherwise the key expires within 8 hours.",
    ),
  );
  endSession("You have signed out.");
}
