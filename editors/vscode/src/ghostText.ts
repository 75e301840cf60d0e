/** Stands between the server and VS Code's own inline completion, which does the asking and the drawing. */
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";

import { flatten } from "./tabStops";

const { Automatic, Invoke } = vscode.InlineCompletionTriggerKind;

/** Changes with every edit and every move of the cursor. */
export function placeOf({ document, selection }: vscode.TextEditor): string {
  return JSON.stringify([document.uri.toString(), document.version, selection.anchor, selection.active]);
}

export class GhostText implements vscode.Disposable {
  private onEmptyAnswer: (() => unknown) | undefined; // for the next request that the user invokes
  private refreshedAt = ""; // where the next request is ours, which an older VS Code calls invoked
  private dismissedAt = "";
  // VS Code tells nobody of a dismissal, so Esc comes through us.
  private readonly registration = vscode.commands.registerCommand("spanfill.hideSuggestion", () => {
    const editor = vscode.window.activeTextEditor;
    this.dismissedAt = editor ? placeOf(editor) : "";
    return vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
  });

  readonly middleware: lsp.InlineCompletionMiddleware = {
    provideInlineCompletionItems: async (document, position, context, token, next) => {
      const [editor, version] = [vscode.window.activeTextEditor, document.version];
      const isInvoked = context.triggerKind === Invoke && !(editor && placeOf(editor) === this.refreshedAt);
      const onEmptyAnswer = isInvoked ? this.onEmptyAnswer : undefined;
      if (isInvoked) this.onEmptyAnswer = undefined;
      this.refreshedAt = "";
      const triggerKind = isInvoked ? Invoke : Automatic;
      const answer = await next(document, position, { ...context, triggerKind }, token);
      const items = Array.isArray(answer) ? answer : answer?.items;
      items?.forEach(flatten);
      if (!items?.length && !token.isCancellationRequested && document.version === version) onEmptyAnswer?.();
      return answer;
    },
  };

  /** VS Code also invokes requests by itself, as on hovering over ghost text. Those may stay silent. */
  async trigger(onEmptyAnswer: () => unknown): Promise<void> {
    [this.onEmptyAnswer, this.refreshedAt] = [onEmptyAnswer, ""];
    await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
  }

  /** The server has found a better suggestion for that place. */
  async refresh(uri: vscode.Uri, position: vscode.Position): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (editor?.document.uri.toString() !== uri.toString() || placeOf(editor) === this.dismissedAt) return;
    if (!editor.selection.isEmpty || !editor.selection.active.isEqual(position)) return;
    this.refreshedAt = placeOf(editor);
    await vscode.commands.executeCommand("editor.action.inlineSuggest.hide"); // or VS Code keeps what it shows
    await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger", { explicit: false });
  }

  dispose(): void {
    this.registration.dispose();
  }
}
