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
  private quietAt = ""; // where nothing is shown unasked
  private offeredAt = "";
  private readonly offered = new vscode.EventEmitter<void>();
  readonly onDidOffer = this.offered.event;
  // VS Code tells nobody of a dismissal, so Esc comes through us.
  private readonly registration = vscode.commands.registerCommand("spanfill.hideSuggestion", () => {
    if (vscode.window.activeTextEditor) this.keepQuietIn(vscode.window.activeTextEditor);
    return vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
  });

  readonly middleware: Pick<lsp.Middleware, "provideInlineCompletionItems"> = {
    provideInlineCompletionItems: async (document, position, context, token, next) => {
      const [editor, version] = [vscode.window.activeTextEditor, document.version];
      const place = editor && placeOf(editor);
      const isInvoked = context.triggerKind === Invoke && place !== this.refreshedAt;
      const onEmptyAnswer = isInvoked ? this.onEmptyAnswer : undefined;
      if (isInvoked) this.onEmptyAnswer = undefined;
      this.refreshedAt = "";
      const triggerKind = isInvoked ? Invoke : Automatic;
      const answer = await next(document, position, { ...context, triggerKind }, token);
      if (!isInvoked && editor && placeOf(editor) === this.quietAt) return [];
      const items = Array.isArray(answer) ? answer : answer?.items;
      items?.forEach(flatten);
      if (place && !token.isCancellationRequested) {
        this.offeredAt = items?.length ? place : "";
        this.offered.fire();
      }
      if (!items?.length && !token.isCancellationRequested && document.version === version) onEmptyAnswer?.();
      return answer;
    },
  };

  /** As far as can be known: VS Code does not say what it shows. */
  isShowingIn(editor: vscode.TextEditor): boolean {
    return placeOf(editor) === this.offeredAt;
  }

  /** Until the text changes or the cursor moves. */
  keepQuietIn(editor: vscode.TextEditor): void {
    [this.quietAt, this.offeredAt] = [placeOf(editor), ""];
  }

  /** VS Code also invokes requests by itself, as on hovering over ghost text. Those may stay silent. */
  async trigger(onEmptyAnswer: () => unknown): Promise<void> {
    [this.onEmptyAnswer, this.refreshedAt] = [onEmptyAnswer, ""];
    await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
  }

  /** The server has found a better suggestion for that place. */
  async refresh(uri: vscode.Uri, position: vscode.Position): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (editor?.document.uri.toString() !== uri.toString() || placeOf(editor) === this.quietAt) return;
    if (!editor.selection.isEmpty || !editor.selection.active.isEqual(position)) return;
    this.refreshedAt = placeOf(editor);
    await vscode.commands.executeCommand("editor.action.inlineSuggest.hide"); // or VS Code keeps what it shows
    await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger", { explicit: false });
  }

  dispose(): void {
    vscode.Disposable.from(this.registration, this.offered).dispose();
  }
}
