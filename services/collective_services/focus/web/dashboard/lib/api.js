import { queryString } from "./links.js";

const TIMEOUT_MS = 15000;

export const get = (path, query = {}) => request("GET", path + queryString(query));
export const post = (path, body = {}) => request("POST", path, body);
export const remove = (path) => request("DELETE", path);

async function request(method, path, body) {
  // Built from the origin, since fetch refuses an address that holds a user and password.
  const url = new URL(`api/v1/${path}`, location.origin + location.pathname);
  const response = await fetch(url, {
    method,
    headers: body && { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("Collective does not answer. What is shown may be out of date.");
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok) {
    const error = new Error(answer?.detail ?? `Collective answered ${response.status}.`);
    throw Object.assign(error, { status: response.status });
  }
  return answer;
}
