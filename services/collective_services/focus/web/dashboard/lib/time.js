// Times, in the one zone that a page shows: the room's for an incident or a series, else the browser's.

export const BROWSER_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const DAY_SECONDS = 86400;
const formats = new Map();
let page = { zone: BROWSER_ZONE, onChange: () => {} };

export const pageZone = () => page.zone;
export const now = () => Date.now() / 1000;

/** Epoch seconds from those or from ISO 8601. */
export const seconds = (moment) => (typeof moment === "number" ? moment : Date.parse(moment) / 1000);

/** A new page begins in the browser's zone. */
export function resetZone(onChange) {
  page = { zone: BROWSER_ZONE, onChange };
  onChange(page.zone);
}

/** A function that sets the zone of the present page. Called late, it leaves a later page alone. */
export function zoneSetter() {
  const own = page;
  return (zone) => {
    own.zone = zone;
    if (own === page) own.onChange(zone);
  };
}

/** How far a zone's clocks are ahead of UTC at a moment. */
export function offsetSeconds(moment, zone = page.zone) {
  if (!formats.has(zone)) formats.set(zone, new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" }));
  const [, sign, hours, minutes] = formats.get(zone).format(seconds(moment) * 1000).match(/GMT(?:([+-])(\d+):(\d+))?/);
  return sign ? Number(`${sign}1`) * (3600 * hours + 60 * minutes) : 0;
}

/** "2026-03-01 08:00:00" */
export function localTime(moment, zone = page.zone) {
  const shifted = new Date((seconds(moment) + offsetSeconds(moment, zone)) * 1000);
  return shifted.toISOString().slice(0, 19).replace("T", " ");
}
