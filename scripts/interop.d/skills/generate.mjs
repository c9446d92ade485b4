// @ts-check
// Makes SKILL.md files as people type them, mistakes included. SEED picks another series.
let seed = Number(process.env.SEED ?? 1);
/** @template T @param {T[]} choices */
const pick = (choices) => choices[((seed = (seed * 48271) % 0x7fffffff) >> 8) % choices.length];
/** @param {number} most @param {() => string} make @param {string} separator */
const some = (most, make, separator) => Array.from({ length: pick([1, most]) }, make).join(separator);

const words = `files data users when: x:y (1) #12 C# it's "q" [x] - * & ! % @a what? https://a.example/?b=1 \\/ é 日本 😀 1 true`.split(" ");
const prose = () => `Reads ${some(4, () => pick([pick(words), "more", "and"]), " ")} well`;
const scalars = [
  ...`1.10 010 0x1F 1e3 yes 1_000 12:30 2024-01-02 True .inf -0 ~ "" {{name}} <file> [a|b] [a?] {a:{b:[1]}}`.split(" "),
  ...["[a] [b]", "[Read, Bash(git:*)]", "{2: a, 1: b}", "*bold* text", "`rg` wrapper", '"\\/ \\ud83d\\ude00"', "[beta] text"],
];

/** What follows the colon of a key. */
const value = () =>
  pick([
    () => ` ${prose()}`,
    () => ` ${pick(scalars)}`,
    () => ` ${JSON.stringify(prose())}`,
    () => ` ${pick(["|", ">-"])}\n  ${some(3, prose, "\n  ")}`,
    () => ` Starts here\n  ${prose()}`,
    () => some(2, () => `\n${pick(["  ", "\t"])}- ${prose()}`, ""),
  ])();

const recipes = [
  { kind: "brew", cask: "a/b", os: "darwin" },
  { type: "node", package: "@a/b@1.2.3", bins: ["b"] },
  { kind: "node", package: "a@^1" },
  { kind: "download", url: "HTTPS://E.example:443/a/../é?b", extract: false, stripComponents: 1 },
];

/** What follows "metadata:". */
function metadata() {
  const fields = { emoji: pick(["😀", 7]), os: pick([["linux"], "linux, darwin"]), requires: { bins: ["a"] }, install: [pick(recipes)] };
  const manifest = { [pick(["openclaw", "clawdbot", "other"])]: fields };
  const line = JSON.stringify(manifest);
  return pick([
    ` ${line}`,
    ` ${line} # note`,
    ` '${line}'`,
    ` ${line.replaceAll(/"(\w+)":/g, "$1:")}`,
    ` ${JSON.stringify(manifest, null, pick([2, "\t"]))}`,
    `\n${JSON.stringify(manifest, null, 2).replaceAll(/^/gm, "  ")}`,
    "\n  openclaw:\n    requires:\n      env: [A]",
    " {openclaw: {os: [linux]}}",
  ]);
}

export function skillFile() {
  const other = () => `${pick(["title", "summary", "tags", "see also", "user-invocable"])}:${value()}`;
  const lines = [`description:${pick([value, () => " Helps."])()}`, pick(["", "# note", `metadata:${metadata()}`]), some(2, other, "\n")];
  const text = `${pick(["", "", "", "", "", "", "", "", "", "\ufeff", "\n"])}---\n${lines.join("\n")}\n---\n${pick(["", "# A b ##\n", "## C\n"])}`;
  return text.replaceAll("\n", pick(["\n", "\n", "\r\n"]));
}
