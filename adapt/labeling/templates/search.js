/** The words of a name, without case or accents. "cell-Phone", "cell_phone" and "cellPhone" give the same. */
export function wordsOf(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2");
  return plain.toLowerCase().split(/[\s_\p{Pd}.,:;/()']+/u).filter(Boolean);
}

/**
 * The choices that match `typed`, best first, and the one that Enter may take.
 *
 * A match from the middle of a word, like "phone" in "headphones", is listed but never taken unasked.
 */
export function find(choices, typed) {
  const parts = wordsOf(typed);
  const text = parts.join("");
  const loose = [
    ({ words }) => words.join("") === text,
    ({ words }) => parts.every((part) => words.includes(part)),
    ({ words }) => words.join("").startsWith(text),
    ({ words }) => words.some((_, at) => words.slice(at).join("").startsWith(text)),
    ({ words }) => parts.every((part) => words.some((word) => word.startsWith(part))),
    ({ words }) => words.some((word) => word.endsWith(text)),
  ];
  const good = [({ name }) => name === typed, ...(text ? loose : [])].flatMap((test) => choices.filter(test));
  const holds = ({ name, words }) => (text ? parts.every((part) => words.join("").includes(part)) : name.includes(typed));
  return { matches: [...new Set([...good, ...choices.filter(holds)])], best: good[0] };
}
