const NONE = "–";
const DIGITS_MIN = 4;
const DIGITS_MAX = 12;
const SIGNIFICANT = Array.from({ length: DIGITS_MAX }, (_, index) => new Intl.NumberFormat("en", { maximumSignificantDigits: index + 1 }));
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const PUBLISHED_DIGITS_MAX = 9; // A number with more was computed, as a rate is.
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];

export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const count = (number) => (number == null ? NONE : Math.round(number).toLocaleString("en"));
export const compact = (number) => (number == null ? NONE : COMPACT.format(number));
export const percent = (share) => `${Math.round(share * 100)}%`;
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const words = (name) => name.replaceAll("_", " ");
export const unitOf = ({ unit, is_rate }) => `${unit ?? ""}${is_rate ? "/s" : ""}`;

/** A computed value, or a state. A number has the digits to show a `difference` that small. */
export function value(given, difference) {
  if (given == null) return NONE;
  if (typeof given !== "number") return typeof given === "string" ? given : JSON.stringify(given);
  const size = Math.abs(given);
  const wanted = difference ? Math.ceil(Math.log10(size / Math.abs(difference))) + 2 : 0;
  const digits = Math.min(Math.max(wanted, DIGITS_MIN), DIGITS_MAX);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return given.toExponential(digits - 1);
  return size >= 10 ** digits ? count(given) : SIGNIFICANT[digits - 1].format(given);
}

/** A reading with the digits that its sender gave it. */
export function reading(given, difference) {
  const isShort = typeof given === "number" && Number(given.toPrecision(PUBLISHED_DIGITS_MAX)) === given;
  return isShort || Number.isSafeInteger(given) ? String(given) : value(given, difference);
}

/** Rounding keeps 612 × 0.1 from being 61.2000000001. A state stays as it is. */
export const scaled = (given, scale = 1) => (typeof given === "number" && scale !== 1 ? Number((given * scale).toPrecision(15)) : given);

/** "1 to 3", or one side of that. */
export function rangeText(lower, upper) {
  if (lower == null) return upper == null ? "" : `up to ${upper}`;
  return upper == null ? `from ${lower}` : `${lower} to ${upper}`;
}

/** A length of time in full, such as "1 h 30 min". */
export function exactDuration(totalSeconds) {
  const parts = UNITS.map(([unit, size], at) => [Math.floor((totalSeconds % (UNITS[at - 1]?.[1] ?? Infinity)) / size), unit]);
  return parts.filter(([number]) => number).flat().join(" ") || "0 s";
}

export function duration(totalSeconds) {
  const [unit, size] = UNITS.find(([, size]) => totalSeconds >= 2 * size) ?? UNITS.at(-1);
  return `${Math.max(0, Math.round(totalSeconds / size))} ${unit}`;
}

/** What a series is taken for, such as "count, every 15 s". */
export function natureOf({ nature, cadence_seconds: cadence }) {
  if (!cadence || nature === "on_change") return words(nature);
  return `${words(nature)}, every ${cadence < 1 ? `${cadence} s` : duration(cadence)}`;
}
