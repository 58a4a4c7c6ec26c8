import { RigError } from "../../api/errors.js";

/** Something wrong in a user's file. An error stops the file from being used; a warning does not. */
export interface Problem {
  severity: "error" | "warning";
  /** Absolute. */
  file: string;
  /** From 1, as is `column`. A problem with the whole file is at 1:1. */
  line: number;
  column: number;
  message: string;
  /** What to do next. */
  hint: string;
}

export function hasErrors(problems: readonly Problem[]): boolean {
  return problems.some((problem) => problem.severity === "error");
}

/** One line, in the form that editors and terminals turn into a link. */
export function formatProblem({ severity, file, line, column, message, hint }: Problem): string {
  return `${file}:${line}:${column}: ${severity}: ${message} ${hint}`;
}

/** One `invalid_file` error that lists every problem, warnings included, and carries them as `problems`. */
export function invalidFile(problems: readonly Problem[]): RigError {
  const count = problems.filter((problem) => problem.severity === "error").length;
  return new RigError(
    "invalid_file",
    [`Found ${count} ${count === 1 ? "error" : "errors"}:`, ...problems.map(formatProblem)].join("\n"),
    "Correct the file and try again.",
    { problems },
  );
}
