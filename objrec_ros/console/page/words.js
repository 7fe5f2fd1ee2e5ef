// Names and numbers as people read and type them.

export const quoted = (name) => `“${name}”`;

export const counted = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;

/** Never rounds up to certainty. */
export const percent = (share) => (share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`);

export const centimetres = (metres) => String(Number((100 * metres).toPrecision(3)));

/** Read a typed width such as "12.5", "12,5" or "12 cm". Returns metres; 0 if nothing is typed. */
export function typedWidth(text) {
  if (!text.trim()) return 0;
  const number = Number(text.replace(",", ".").replace(/cm\s*$/i, ""));
  if (!(number > 0 && Number.isFinite(number))) throw new Error("Give the width in centimetres, such as 12.5.");
  return number / 100;
}

/** A bright colour that stays with a name. */
export function colourOf(name) {
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 65521, 0);
  return `hsl(${(hash * 137.5) % 360} 90% 68%)`;
}
