let batch: string | undefined;

export function print(text: string): void {
  if (batch === undefined) process.stdout.write(text);
  else batch += text;
}

/** Joins all that `work` prints into one write, since each wakes tmux and the node. */
export function printTogether(work: () => void): void {
  batch = "";
  work();
  process.stdout.write(batch);
  batch = undefined;
}
