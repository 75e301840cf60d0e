/**
 * VS Code takes a snippet whole when asked for a word of it, and drops all cursors but one. So a suggestion
 * with a tab stop goes in as plain text, and a command then takes each cursor back to the stop.
 */
import * as vscode from "vscode";

const ENTER_STOP = "spanfill.enterTabStop";

/** The server's snippets have no placeholders. */
export function flatten(item: vscode.InlineCompletionItem): void {
  if (typeof item.insertText === "string") return;
  let text = "";
  let stop: number | undefined;
  for (const [piece, escaped, tabStop] of item.insertText.value.matchAll(/\\(.)|(\$\d|\$\{\d\})|./gs)) {
    if (tabStop) stop ??= text.length;
    else text += escaped ?? piece;
  }
  item.insertText = text;
  const tail = text.slice(stop ?? text.length);
  if (tail) item.command = { title: "", command: ENTER_STOP, arguments: [tail, item.command] };
}

export function registerTabStops(): vscode.Disposable {
  return vscode.commands.registerCommand(ENTER_STOP, async (tail: string, then?: vscode.Command) => {
    const editor = vscode.window.activeTextEditor;
    const tails = editor?.selections.map(
      ({ active }) =>
        new vscode.Range(active.with({ character: Math.max(0, active.character - tail.length) }), active),
    );
    // Unless the user has typed on already.
    if (editor && tails?.every((range) => editor.document.getText(range) === tail)) {
      // `appendTabstop` writes no braces, so a digit of the tail would join the stop's number.
      const snippet = new vscode.SnippetString("${1}").appendText(tail).appendTabstop(0);
      await editor.insertSnippet(snippet, tails, { undoStopBefore: false, undoStopAfter: true });
    }
    if (then) await vscode.commands.executeCommand(then.command, ...((then.arguments ?? []) as unknown[]));
  });
}
