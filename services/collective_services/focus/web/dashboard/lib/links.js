// What a page shows is all in its address, so that any link can be shared.

export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const link = (path, query = {}) => `#/${path}${queryString(query)}`;
export const roomLink = (room) => link("rooms", { room });
export const incidentLink = (id) => link(`incidents/${encodeURIComponent(id)}`);
export const seriesLink = ({ room, event_type }, range = {}) => link("series", { room, event_type, ...range });

/** For `#/incidents/7?x=1`: the page "incidents", the id "7" and the query {x: "1"}. */
export function currentPlace() {
  const [, page, id, search] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)/s);
  return { page, id, query: Object.fromEntries(new URLSearchParams(search)) };
}

/** The present address with some of its query changed. */
export function linkWith(changes) {
  const { page, id, query } = currentPlace();
  return link(id ? `${page}/${id}` : page, { ...query, ...changes });
}

/** Corrects the address to what is shown, without a step in the browser's history. */
export const correctAddress = (changes) => history.replaceState(null, "", linkWith(changes));
