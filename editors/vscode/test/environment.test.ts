/** The installer, against a shell script that stands in for Python and records what it is asked. */
import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { test, TestContext } from "node:test";

import { PrivateEnvironment, torchBuild } from "../src/environment";
import { findProgram } from "../src/programs";

const QUIET = { onStep: () => undefined };
const FAKE_PYTHON = `#!/bin/sh
PATH=/usr/bin:/bin
echo "$*" >> "$HOME/calls"
for last; do :; done
if [ -n "$FAIL_ON" ] && echo "$*" | grep -q -e "$FAIL_ON"; then echo "ERROR: no space left"; echo bye; exit 1; fi
case "$*" in
  *"-m venv"*) mkdir -p "$last/bin" && cp "$0" "$last/bin/python" ;;
  *.whl) cp "$0" "$(dirname "$0")/spanfill" ;;
esac
`;

function machine(t: TestContext, failOn = "") {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "spanfill a "));
  t.after(() => {
    fs.rmSync(home, { recursive: true });
  });
  Object.assign(process.env, { HOME: home, PATH: home, FAIL_ON: failOn });
  const wheel = path.join(home, "spanfill-1-py3-none-any.whl");
  fs.writeFileSync(wheel, "one build");
  fs.writeFileSync(path.join(home, "python3"), FAKE_PYTHON, { mode: 0o755 });
  const calls = () => fs.readFileSync(path.join(home, "calls"), "utf8").trim().split("\n");
  return { home, wheel, calls, environment: new PrivateEnvironment(path.join(home, "server"), home) };
}

void test("the server is installed from the carried wheel, never by name", async (t) => {
  const { wheel, calls, environment } = machine(t);
  await environment.install(QUIET);
  assert.ok(environment.isCurrent);
  const installs = calls().filter((call) => call.includes(" install "));
  assert.deepEqual(
    installs.map((call) => call.endsWith(wheel) || call.includes("torch.txt")),
    [true, true, true],
  );
});

void test("a new wheel goes into the old environment", async (t) => {
  const { wheel, calls, environment } = machine(t);
  await environment.install(QUIET);
  fs.writeFileSync(wheel, "another build");
  assert.deepEqual([environment.isInstalled, environment.isCurrent], [true, false]);
  await environment.install(QUIET);
  assert.ok(environment.isCurrent);
  assert.equal(calls().filter((call) => call.includes("-m venv")).length, 1);
});

void test("two windows install once", async (t) => {
  const { calls, environment } = machine(t);
  await Promise.all([environment.install(QUIET), environment.install(QUIET)]);
  assert.equal(calls().filter((call) => call.includes("--force-reinstall")).length, 1);
});

void test("torch comes from the default index if its own is out of reach", async (t) => {
  const { calls, environment } = machine(t, "--index-url");
  await environment.install(QUIET);
  assert.ok(calls().some((call) => call.endsWith("torch.txt")));
});

for (const [failOn, message] of [
  ["version_info", /Python 3.11 or later was not found/],
  ["-m venv", /python3-venv/],
  ["input install /", /no space left/],
] as const) {
  void test(`a failure of "${failOn}" is explained, and a second try works`, async (t) => {
    const { environment } = machine(t, failOn);
    await assert.rejects(environment.install(QUIET), message);
    assert.equal(environment.isInstalled, false);
    process.env.FAIL_ON = "";
    await environment.install(QUIET);
    assert.ok(environment.isCurrent);
  });
}

void test("a cancelled install is not taken for a finished one", async (t) => {
  const { environment } = machine(t);
  const abort = new AbortController();
  const onStep = (message: string) => {
    if (message.includes("PyTorch")) abort.abort();
  };
  await assert.rejects(environment.install({ onStep, signal: abort.signal }));
  assert.equal(environment.isInstalled, false);
});

void test("the build of torch follows the platform and the driver", () => {
  const build = (platform: NodeJS.Platform, cuda: string) => {
    const { name, index } = torchBuild(platform, cuda && `| Driver Version: 580.1   CUDA Version: ${cuda} |`);
    return `${name} ${index?.split("/").at(-1) ?? "default"}`;
  };
  assert.deepEqual(
    [build("linux", ""), build("linux", "11.4"), build("linux", "12.4"), build("linux", "13.0")],
    ["CPU cpu", "CPU cpu", "CUDA cu126", "CUDA default"],
  );
  assert.deepEqual(
    [build("win32", ""), build("win32", "13.0"), build("darwin", "")],
    ["CPU default", "CUDA cu130", "macOS default"],
  );
});

void test("a relative folder on PATH is not searched", (t) => {
  const { home } = machine(t);
  assert.equal(findProgram("python3"), path.join(home, "python3"));
  process.env.PATH = path.relative(process.cwd(), home);
  assert.equal(findProgram("python3"), undefined);
});
