// Colours for text that does not come from our printer: the user's source, LLVM IR and assembly.

const PYTHON_WORDS =
  /(?<comment>#.*)|(?<types>(?:R\.(?:Tensor|Tuple|Callable|Shape)|T\.Buffer)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))|(?<string>"[^"]*"|'[^']*')|(?<keyword>\b(?:def|class|return|with|for|in|if|else|while|assert|True|False|None)\b)|(?<operator>\b[RTI]\.[\w.]+)|\w+|./gs;
const MACHINE_WORDS =
  /(?<keyword>^[\w.$-]+(?: \(.*\))?:$|^define|^declare)|(?<string>@[\w.$]+)|(?<type><\d+ x \w+>|\b(?:i\d+|ptr|float|double|half|void|label|\w*word ptr|align \d+)\b|:[a-z]\w+)|(?<value>[%$][\w.]+)|(?<word>[a-zA-Z.][\w.]*)|./gs;
const OPERAND_FLAGS = new Set(["renamable", "killed", "dead", "undef", "early", "clobber", "nofpexcept", "nuw", "nsw", "frame", "setup", "destroy", "disjoint", "exact"]);

function scanned(text, pattern, roleOf) {
  const list = [];
  for (const match of text.matchAll(pattern)) {
    const token = roleOf(match[0], Object.keys(match.groups).find((name) => match.groups[name]));
    if (token[1] === "text" && list.at(-1)?.[1] === "text") list.at(-1)[0] += token[0];
    else list.push(token);
  }
  return list;
}

/** Without `types`, a stated type shrinks to an ellipsis, as in our own listings. */
export const pythonTokens = (text, types) =>
  scanned(text, PYTHON_WORDS, (word, role = "text") => (role !== "types" ? [word, role] : types ? [word, "type"] : ["···", "fold", word]));

/** Leave out the types that the rest of an instruction implies, so that its operands fit in a column. */
export const withoutTypes = (text) =>
  text
    .replace(/\w*word ptr |, align \d+$|(?<=, |\(|\bcall )(<\d+ x \w+>|ptr|i\d+|float|double|half|label|void) /g, "")
    .replace(/(@llvm\.[a-z.]+?)(\.[vfip]\d\w*)+\(/, "$1(");

/** The first word of an indented line is its instruction. */
export function machineTokens(text) {
  let wantsInstruction = text.startsWith(" ");
  return scanned(text, MACHINE_WORDS, (word, role = "text") => {
    if (role === "value") return [word, "text"];
    if (role !== "word") return [word, role];
    if (OPERAND_FLAGS.has(word)) return [word, "type"];
    const isInstruction = wantsInstruction;
    wantsInstruction = false;
    return [word, isInstruction ? "operator" : "text"];
  });
}

const ARITHMETIC = [
  [/fn?madd|fmacc|fmla|fmuladd/, "multiply-adds"],
  [/^(v?div[ps]|v?fdiv)/, "divisions"],
  [/^(v?mul[ps]|v?fmul)/, "multiplications"],
  [/^(v?add[ps]|v?fadd)/, "additions"],
  [/^(v?sub[ps]|v?fsub)/, "subtractions"],
  [/^(v?max[ps]|v?fmax)/, "maxima"],
];

export const mnemonicOf = (text) => text.trim().replace(/^%\S+ = /, "").replace(/^call .*@llvm\./, "").split(/[ (]/)[0];

/** How much of a statement's point an instruction is: 0 for a multiply-add, and more for the others. */
export function arithmeticRank(text) {
  const rank = ARITHMETIC.findIndex(([pattern]) => pattern.test(mnemonicOf(text)));
  return rank < 0 ? ARITHMETIC.length : rank;
}

/** Such as "8 multiply-adds in one instruction". RISC-V sets its vector length elsewhere, so it has none. */
export function glossOf(text) {
  const [, noun] = ARITHMETIC[arithmeticRank(text)] ?? [];
  const bytes = { x: 16, y: 32, z: 64 }[text.match(/ ([xyz])mm/)?.[1]];
  const size = { ps: 4, pd: 8 }[mnemonicOf(text).slice(-2)];
  const lanes = bytes / size || text.match(/ v\d+\.(\d+)[hsd]/)?.[1];
  return noun && lanes ? `${lanes} ${noun} in one instruction` : null;
}
