// @ts-check
// The order of the checks. Each group builds on the state that those before it left.
import fs from "node:fs";
import { checkFiles } from "./files.mjs";
import { decoy, scratch, summarize, workspace, writeTree } from "./harness.mjs";
import { checkGone, checkRestart, checkSetupCodes, pair } from "./pairing.mjs";
import { leave } from "./processes.mjs";
import { checkFrames } from "./relay.mjs";
import { checkMaintenance, checkMemory, checkSkills } from "./workers.mjs";

writeTree(workspace, {
  "AGENTS.md": "# Agents\nServed by the node. 你好\n",
  "memory/notes.md": "one\nthe quokka lives on Rottnest\nthree\n",
  "skills/greeter/SKILL.md": "---\nname: greeter\ndescription: Greets from the node\n---\nSay hello.\n",
  "skills/greeter/scripts/hello.sh": "echo hello\n",
  "pages/a.txt": "a\n",
  "pages/b.txt": "b\n",
  "pages/c.txt": "c\n",
  "private/x.txt": "hidden\n",
});
fs.symlinkSync("pages/a.txt", `${workspace}/link.txt`);
writeTree(decoy, { "AGENTS.md": "decoy\n", "memory/notes.md": "decoy\n" });
writeTree(scratch, {
  "outside/x.txt": "outside\n",
  "shared/common/SKILL.md": "---\nname: common\ndescription: Shared\n---\nBody.\n",
});
fs.symlinkSync(`${scratch}/shared/common`, `${workspace}/skills/common`);

if (await pair()) {
  await checkFiles();
  await checkSkills();
  await checkMemory();
  await checkMaintenance();
  await checkSetupCodes();
  await checkFrames();
  await checkRestart();
  await checkGone();
}
await leave(summarize());
