/** Draws a next edit with decorations, since VS Code's own inline edits are not in its stable API. */
import * as vscode from "vscode";

const QUOTED_CHARACTERS = 24; // either side of the change, in a pointer
const SECOND_KEY = process.platform === "darwin" ? "Option+L" : "Alt+L";

/** Of a range within one line, or else a whole new line with its line break. */
export interface Replacement {
  document: vscode.TextDocument;
  range: vscode.Range;
  text: string;
}

/** A decoration is one line of HTML, where white space collapses. */
function label(at: vscode.Position, text: string): vscode.DecorationOptions {
  const contentText = text.replace(/\s/g, "\u00a0");
  return { range: new vscode.Range(at, at), renderOptions: { after: { contentText } } };
}

function isNewLine({ text }: Replacement): boolean {
  return text.includes("\n");
}

/** A new line is drawn at the end of the one that it follows, and so has no place if it is the first. */
function anchorOf(edit: Replacement): vscode.Position | undefined {
  const { document, range, text } = edit;
  if (!text.endsWith("\n")) return range.end;
  return range.start.line > 0 ? document.lineAt(range.start.line - 1).range.end : undefined;
}

function isInSight({ document, visibleRanges }: vscode.TextEditor, line: number, of = document): boolean {
  return of === document && visibleRanges.some(({ start, end }) => start.line <= line && line <= end.line);
}

function pointerText(edit: Replacement, from: vscode.TextDocument, fromLine: number): string {
  const { document, range, text } = edit;
  const line = range.start.line + (/^\r?\n/.test(text) ? 1 : 0);
  const where =
    document === from
      ? `${line <= fromLine ? "↑" : "↓"} line ${String(line + 1)}`
      : `→ ${document.uri.path.split("/").at(-1) ?? ""}:${String(line + 1)}`;
  if (isNewLine(edit)) return `${where}: add ${text.trim()}`;
  const old = document.lineAt(line).text;
  const before = old.slice(0, range.start.character).trimStart();
  const lead = before.length > QUOTED_CHARACTERS ? `…${before.slice(-QUOTED_CHARACTERS)}` : before;
  return `${where}: ${lead}${text}${old.slice(range.end.character).slice(0, QUOTED_CHARACTERS)}`;
}

export class NextEditMarks implements vscode.Disposable {
  private readonly removed = vscode.window.createTextEditorDecorationType({
    backgroundColor: new vscode.ThemeColor("diffEditor.removedTextBackground"),
    textDecoration: "line-through",
  });
  private readonly inserted = vscode.window.createTextEditorDecorationType({
    after: { backgroundColor: new vscode.ThemeColor("diffEditor.insertedTextBackground") },
  });
  private readonly hint = vscode.window.createTextEditorDecorationType({
    after: {
      color: new vscode.ThemeColor("editorInlayHint.foreground"),
      backgroundColor: new vscode.ThemeColor("editorInlayHint.background"),
      margin: "0 0 0 2em",
    },
  });
  private isDrawn = false;

  draw(edit: Replacement | undefined, takesTab: boolean): void {
    if (!edit && !this.isDrawn) return;
    this.isDrawn = edit !== undefined;
    const anchor = edit && anchorOf(edit);
    for (const editor of vscode.window.visibleTextEditors) {
      const isTarget = anchor && editor.document === edit.document;
      const isActive = edit && editor === vscode.window.activeTextEditor;
      const text = edit && isNewLine(edit) ? ` ⏎ ${edit.text.trim()}` : (edit?.text ?? "");
      editor.setDecorations(this.removed, isTarget ? [edit.range] : []);
      editor.setDecorations(this.inserted, isTarget && text ? [label(anchor, text)] : []);
      editor.setDecorations(this.hint, isActive ? [hintIn(editor, edit, takesTab ? "Tab" : SECOND_KEY)] : []);
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.removed, this.inserted, this.hint).dispose();
  }
}

/** The key, beside the edit. If that is out of sight, a pointer to it on the line in sight nearest the cursor. */
function hintIn(editor: vscode.TextEditor, edit: Replacement, key: string): vscode.DecorationOptions {
  const { document, selection, visibleRanges } = editor;
  const anchor = anchorOf(edit);
  if (anchor && isInSight(editor, anchor.line, edit.document))
    return label(document.lineAt(anchor.line).range.end, ` ${key} `);
  const [top, bottom] = [visibleRanges[0]?.start.line ?? 0, visibleRanges.at(-1)?.end.line ?? 0];
  const line = Math.min(Math.max(selection.active.line, top), bottom);
  return label(document.lineAt(line).range.end, ` ${pointerText(edit, document, line)} · ${key} `);
}
