// Names and numbers as people read and type them.

export const quoted = (name) => `“${name}”`;

export const counted = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;

/** Never rounds up to certainty. */
export const percent = (share) => (share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`);

export const centimetres = (metres) => String(Number((100 * metres).toPrecision(3)));

const METRES = { mm: 0.001, cm: 0.01, m: 1, in: 0.0254 };

/** Read a typed width such as "12.5", "12,5" or "125 mm". Returns metres; 0 if nothing is typed. */
export function typedWidth(text) {
  if (!text.trim()) return 0;
  const [, digits, unit = "cm"] = text.trim().toLowerCase().match(/^(\d*[.,]?\d+)\s*(mm|cm|m|in)?$/) ?? [];
  const number = Number(digits?.replace(",", "."));
  if (!(number > 0)) throw new Error("Give the width in centimetres, such as 12.5.");
  return number * METRES[unit];
}

/** The node asks programs for widths in metres, but this page's fields are in centimetres. */
export const forThePage = (message) => message.replace("width in metres", "width");

const hues = new Map();

/** A bright colour that stays with a name. Steps of the golden angle keep the first few far apart. */
export function colourOf(name) {
  if (!hues.has(name)) hues.set(name, (45 + 137.5 * hues.size) % 360);
  return `hsl(${hues.get(name)} 90% 68%)`;
}
