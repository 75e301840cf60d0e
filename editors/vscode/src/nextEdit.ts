/** Asks for the next edit when the text has changed, and applies or dismisses it. */
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";

import { GhostText, placeOf } from "./ghostText";
import { NextEditMarks, Replacement } from "./nextEditMarks";
import { configuration, DOCUMENTS, SECTION } from "./settings";

const PAUSE_MS = 300; // chosen so that a completion is asked for first, and a word in progress is not
const SHOWN = "spanfill.nextEditVisible";
const TAKES_TAB = "spanfill.nextEditTakesTab";

interface InlineEdit {
  text: string;
  textDocument: lsp.VersionedTextDocumentIdentifier;
  range: lsp.Range;
  command?: lsp.Command;
}

interface Offer extends Replacement {
  version: number;
  command?: lsp.Command;
}

export class NextEdit implements vscode.Disposable {
  private offer: Offer | undefined;
  private request: vscode.CancellationTokenSource | undefined; // until it is answered
  private timer: NodeJS.Timeout | undefined;
  private landing = ""; // where the last accepted edit left the cursor
  private isApplying = false;
  private readonly context = new Map<string, boolean>();
  private readonly marks = new NextEditMarks();
  private readonly registrations = [
    vscode.Disposable.from(this.marks),
    vscode.commands.registerCommand("spanfill.acceptNextEdit", () => this.accept()),
    vscode.commands.registerCommand("spanfill.tabToNextEdit", () =>
      // VS Code hears of a cursor's move a moment late, so this Tab may be for indenting after all.
      this.takesTab ? this.accept() : vscode.commands.executeCommand("tab"),
    ),
    vscode.commands.registerCommand("spanfill.dismissNextEdit", () => this.dismiss()),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length > 0) this.onChange(document);
    }),
    vscode.workspace.onDidCloseTextDocument((document) => {
      if (document === this.offer?.document) this.forget();
    }),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration(SECTION)) this.forget();
    }),
    vscode.window.onDidChangeActiveTextEditor(this.forget.bind(this)),
    vscode.window.onDidChangeTextEditorSelection(this.redraw.bind(this)),
    vscode.window.onDidChangeTextEditorVisibleRanges(this.redraw.bind(this)),
  ];

  constructor(
    private readonly client: () => lsp.LanguageClient | undefined,
    private readonly ghostText: GhostText,
  ) {
    this.registrations.push(ghostText.onDidOffer(this.redraw.bind(this)));
  }

  dispose(): void {
    this.forget();
    vscode.Disposable.from(...this.registrations).dispose();
  }

  /** The key binding also leaves Tab to ghost text, menus and snippets, which only VS Code knows of. */
  private get takesTab(): boolean {
    const editor = vscode.window.activeTextEditor;
    if (this.isApplying) return true;
    if (editor?.selections.length !== 1 || !editor.selection.isEmpty) return false;
    // While the edit after an accepted one is on its way, a hasty Tab must not end up in the code.
    if (placeOf(editor) === this.landing) return Boolean(this.offer ?? this.request);
    const { line, character } = editor.selection.active;
    return Boolean(this.offer) && character > editor.document.lineAt(line).firstNonWhitespaceCharacterIndex;
  }

  private onChange(document: vscode.TextDocument): void {
    const isInView = document === vscode.window.activeTextEditor?.document;
    if (isInView || document === this.offer?.document) this.forget();
    if (isInView && !this.isApplying) this.timer = setTimeout(() => void this.ask(), PAUSE_MS);
  }

  private async ask(): Promise<void> {
    const [client, editor] = [this.client(), vscode.window.activeTextEditor];
    if (!client || !editor || !vscode.languages.match(DOCUMENTS, editor.document)) return;
    if (configuration().get("nextEdit") === false) return;
    const request = (this.request = new vscode.CancellationTokenSource());
    const params = {
      textDocument: client.code2ProtocolConverter.asVersionedTextDocumentIdentifier(editor.document),
      position: client.code2ProtocolConverter.asPosition(editor.selection.active),
      otherFiles: true,
    };
    const answer = await client
      .sendRequest<{ edits: InlineEdit[] }>("textDocument/copilotInlineEdit", params, request.token)
      .catch(() => undefined); // cancelled, or an older server. Nobody asked, so nobody is told.
    if (request !== this.request) return;
    this.request = undefined;
    this.offer = answer?.edits[0] && toOffer(client, answer.edits[0]);
    this.redraw();
    if (this.offer) this.notify("textDocument/didShowInlineEdit", { item: { command: this.offer.command } });
  }

  private async accept(): Promise<void> {
    const offer = this.offer;
    if (!offer) return;
    this.isApplying = true;
    this.forget();
    try {
      const editor = await editorOf(offer.document);
      if (offer.document.version === offer.version && (await apply(editor, offer))) {
        this.landing = placeOf(editor);
        this.ghostText.keepQuietIn(editor); // or it would take the Tab that is meant for the edit after this one
        if (offer.command)
          void this.client()?.sendRequest(lsp.ExecuteCommandRequest.type, offer.command).catch(String);
        void this.ask();
      }
    } finally {
      this.isApplying = false;
      this.redraw();
    }
  }

  private async dismiss(): Promise<void> {
    if (this.offer)
      this.notify("spanfill/dismissEdit", { id: this.offer.command?.arguments?.[0] as unknown });
    this.forget();
    await vscode.commands.executeCommand("spanfill.hideSuggestion"); // one Esc clears the screen
  }

  private forget(): void {
    clearTimeout(this.timer);
    this.request?.cancel();
    this.request = this.offer = undefined;
    this.redraw();
  }

  private redraw(): void {
    for (const [name, value] of [
      [SHOWN, Boolean(this.offer)],
      [TAKES_TAB, this.takesTab],
    ] as const) {
      if (this.context.get(name) !== value) void vscode.commands.executeCommand("setContext", name, value);
      this.context.set(name, value);
    }
    // Last, so that a key works by the time that it is named.
    const editor = vscode.window.activeTextEditor;
    this.marks.draw(this.offer, this.takesTab && !(editor && this.ghostText.isShowingIn(editor)));
  }

  private notify(method: string, params: object): void {
    void this.client()?.sendNotification(method, params);
  }
}

function toOffer(client: lsp.LanguageClient, edit: InlineEdit): Offer | undefined {
  const { uri, version } = edit.textDocument;
  const document = vscode.workspace.textDocuments.find(
    (open) => client.code2ProtocolConverter.asUri(open.uri) === uri,
  );
  if (document?.version !== version) return undefined;
  const range = client.protocol2CodeConverter.asRange(edit.range);
  if (!range.isSingleLine || /.\r?\n./.test(edit.text)) return undefined; // what cannot be shown is not offered
  return { document, version, range, text: edit.text, command: edit.command };
}

function editorOf(document: vscode.TextDocument): vscode.TextEditor | Thenable<vscode.TextEditor> {
  const active = vscode.window.activeTextEditor;
  if (active?.document === document) return active;
  const { viewColumn } =
    vscode.window.visibleTextEditors.find((editor) => editor.document === document) ?? {};
  return vscode.window.showTextDocument(document, { viewColumn, preview: false });
}

/** One undo step. VS Code refuses it if the text has changed meanwhile. */
async function apply(editor: vscode.TextEditor, { document, range, text }: Offer): Promise<boolean> {
  const start = document.offsetAt(range.start);
  const isApplied = await editor.edit((builder) => {
    builder.replace(range, text);
  });
  if (isApplied) {
    const end = document.positionAt(start + text.replace(/\r?\n$/, "").length);
    editor.selection = new vscode.Selection(end, end);
    editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  }
  return isApplied;
}
