import { Argument, type Command } from "@commander-js/extra-typings";
import { candidates } from "../complete.js";
import { output, print } from "../output.js";
import { buildProgram } from "../program.js";
import { verb } from "../verb.js";

/** Each script asks `rig __complete` at every Tab, so a saved one never goes stale. */
const SCRIPTS = {
  bash: `_rig() {
  local word
  COMPREPLY=()
  while IFS=$'\\t' read -r word _; do COMPREPLY+=("$word"); done < <(rig __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _rig rig openrig openmontage`,
  zsh: `#compdef rig openrig openmontage
_rig() {
  local -a found
  found=(\${(f)"$(rig __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  found=(\${found/$'\\t'/:})
  if (($#found)); then _describe rig found; else _files; fi
}
if [[ $funcstack[1] == _rig ]]; then _rig; else compdef _rig rig openrig openmontage; fi`,
  fish: `function __rig_complete
  set -l typed (commandline -ct)
  set -l found (rig __complete -- (commandline -opc)[2..-1] "$typed" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$typed"; end
end
complete -c rig -c openrig -c openmontage -f -a '(__rig_complete)'`,
};

export function register(program: Command): void {
  verb(program, "completion", "Print a script that completes commands and flags in your shell", [
    'eval "$(rig completion bash)"    # in ~/.bashrc',
    'eval "$(rig completion zsh)"     # in ~/.zshrc, after compinit',
    "rig completion fish | source     # in ~/.config/fish/config.fish",
  ])
    .addArgument(new Argument("<shell>", "your shell").choices(["bash", "zsh", "fish"] as const))
    .action((shell, options) => output(options, { shell, script: SCRIPTS[shell] }, () => SCRIPTS[shell]));

  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words) => {
      for (const candidate of candidates(await buildProgram(), words)) print(candidate.join("\t"));
    });
}
