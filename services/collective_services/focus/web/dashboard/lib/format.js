const NONE = "–";
const DIGITS_MIN = 4;
const DIGITS_MAX = 12;
const SIGNIFICANT = Array.from({ length: DIGITS_MAX }, (_, index) => new Intl.NumberFormat("en", { maximumSignificantDigits: index + 1 }));
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];

export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const count = (number) => (number == null ? NONE : Math.round(number).toLocaleString("en"));
export const compact = (number) => (number == null ? NONE : COMPACT.format(number));
export const percent = (share) => `${Math.round(share * 100)}%`;
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const words = (name) => name.replaceAll("_", " ");
export const unitOf = ({ unit, is_rate }) => `${unit ?? ""}${is_rate ? "/s" : ""}`;

/** A reading or a prediction, of any type. A number has the digits to show a `difference` that small. */
export function value(given, difference) {
  if (given == null) return NONE;
  if (typeof given !== "number") return typeof given === "string" ? given : JSON.stringify(given);
  const size = Math.abs(given);
  const wanted = difference ? Math.ceil(Math.log10(size / Math.abs(difference))) + 2 : 0;
  const digits = Math.min(Math.max(wanted, DIGITS_MIN), DIGITS_MAX);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return given.toExponential(digits - 1);
  return size >= 10 ** digits ? count(given) : SIGNIFICANT[digits - 1].format(given);
}

/** Epoch seconds from those or from ISO 8601. */
export const seconds = (moment) => (typeof moment === "number" ? moment : Date.parse(moment) / 1000);

export function duration(totalSeconds) {
  const [unit, size] = UNITS.find(([, size]) => totalSeconds >= 2 * size) ?? UNITS.at(-1);
  return `${Math.max(0, Math.round(totalSeconds / size))} ${unit}`;
}

/** What a series is taken for, such as "count, every 15 s". */
export function natureOf({ nature, cadence_seconds: cadence }) {
  if (!cadence || nature === "on_change") return words(nature);
  return `${words(nature)}, every ${cadence < 1 ? `${cadence} s` : duration(cadence)}`;
}

/** "2026-03-01 08:00:00.000", in the browser's time zone. */
export function localTime(moment) {
  const date = new Date(seconds(moment) * 1000);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().replace("T", " ").slice(0, -1);
}
