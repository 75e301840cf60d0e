/** Finds and runs other programs. */
import { spawn } from "node:child_process";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as readline from "node:readline";

export const EXE = process.platform === "win32" ? ".exe" : "";
const MAX_KEPT_LINES = 200;

export interface RunOptions {
  signal?: AbortSignal;
  onOutput?: (line: string) => void;
}

/** Looks on PATH, then where pipx, uv and Homebrew put programs: an editor started from a dock has a short PATH. */
export function findProgram(name: string): string | undefined {
  const homebrew = process.platform === "darwin" ? ["/opt/homebrew/bin", "/usr/local/bin"] : [];
  const folders = [
    ...(process.env.PATH ?? "").split(path.delimiter),
    path.join(os.homedir(), ".local", "bin"),
    ...homebrew,
  ];
  return folders
    .filter((folder) => path.isAbsolute(folder)) // "." could be an opened repository
    .map((folder) => path.join(folder, name.endsWith(EXE) ? name : name + EXE))
    .find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return !fs.lstatSync(file).isDirectory();
  } catch {
    return false;
  }
}

/** Resolves to the end of the program's output. A failure's message is the last line, which names the cause. */
export function run(
  [program = "", ...rest]: string[],
  { signal, onOutput }: RunOptions = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, rest, {
      signal,
      cwd: os.homedir(),
      stdio: ["ignore", "pipe", "pipe"],
      windowsHide: true,
    });
    const lines: string[] = [];
    for (const input of [child.stdout, child.stderr]) {
      readline.createInterface({ input }).on("line", (line) => {
        onOutput?.(line);
        if (line.trim() && lines.push(line) > MAX_KEPT_LINES) lines.shift();
      });
    }
    child.on("error", reject);
    child.on("close", (code) => {
      const cause =
        lines.findLast((line) => /^error/i.test(line)) ?? lines.at(-1) ?? `exit code ${String(code)}`;
      if (code === 0) resolve(lines.join("\n"));
      else reject(new Error(cause));
    });
  });
}
