// Calls to the API. A failure is an Error with a sentence for the operator, and the `status`.

import { queryString } from "./links.js";

const READ_TIMEOUT_MS = 15000;
const WRITE_TIMEOUT_MS = 300000; // A debate of the council takes longest.
export const SIGNED_OUT = 401;

export const get = (path, query = {}, timeoutMs = READ_TIMEOUT_MS) => request("GET", path + queryString(query), null, timeoutMs);
export const post = (path, body = {}) => request("POST", path, body);
export const put = (path, body) => request("PUT", path, body);
export const remove = (path, query = {}) => request("DELETE", path + queryString(query));

// Only a reload makes the browser ask for a password again.
let isSignedOut = false;

const failure = (message, status) => Object.assign(new Error(message), { status });

async function request(method, path, body, timeoutMs = WRITE_TIMEOUT_MS) {
  const response = isSignedOut ? null : await send(method, path, body, timeoutMs);
  // A proxy redirects to its own sign-in page.
  isSignedOut ||= response.status === SIGNED_OUT || response.type === "opaqueredirect";
  if (isSignedOut) throw failure("You are no longer signed in. Reload the page to sign in again.", SIGNED_OUT);
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw failure(answer?.detail ?? `Collective answered ${response.status}.`, response.status);
  return answer;
}

function send(method, path, body, timeoutMs) {
  // Built from the origin, since fetch refuses an address that holds a user and password.
  const url = new URL(`api/v1/${path}`, location.origin + location.pathname);
  return fetch(url, {
    method,
    headers: { "X-Requested-With": "fetch", ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    redirect: "manual",
    signal: AbortSignal.timeout(timeoutMs),
  }).catch(() => {
    const doubt = method === "GET" ? "What is shown may be out of date." : "This may or may not have been done.";
    throw failure(`Collective does not answer. ${doubt}`);
  });
}
