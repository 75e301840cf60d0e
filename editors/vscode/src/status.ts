import * as vscode from "vscode";

import { disabledLanguages } from "./settings";

/** The parameters of the server's `spanfill/status` notification. */
export interface Status {
  state: "downloading" | "loading" | "ready" | "working" | "off" | "error";
  message?: string | null;
  model?: string | null;
  device?: string | null;
  latencyMs?: number | null;
  fraction?: number | null;
}

const ICONS: Record<Status["state"], string> = {
  downloading: "cloud-download",
  loading: "loading~spin",
  ready: "check",
  working: "loading~spin",
  off: "circle-slash",
  error: "error",
};

export class StatusItem implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 100);
  private reported: Status = { state: "loading" };

  constructor() {
    this.item.name = "spanfill";
    this.item.command = "spanfill.menu";
    this.refresh();
    this.item.show();
  }

  /** What the server said, unless spanfill is off for the language in front of the user. */
  get current(): Status {
    const language = vscode.window.activeTextEditor?.document.languageId;
    const isOff = language !== undefined && disabledLanguages().includes(language);
    return isOff ? { ...this.reported, state: "off", message: `Off for ${language}` } : this.reported;
  }

  get summary(): string {
    const { state, model, device, latencyMs, message } = this.current;
    const where = model && (device ? `${model} on ${device}` : model);
    const latency = latencyMs != null && `last answer in ${latencyMs.toFixed(0)} ms`;
    return [`spanfill: ${state}`, where, latency, message].filter(Boolean).join(" · ");
  }

  report(status: Status): void {
    this.reported = status;
    this.refresh();
  }

  refresh(): void {
    const { state, fraction } = this.current;
    const percent = state === "downloading" && fraction != null ? ` ${(fraction * 100).toFixed(0)}%` : "";
    // Ready and working alternate with every key, so they share one width.
    const word = state === "ready" || state === "working" ? "" : `: ${state}${percent}`;
    this.item.text = `$(${ICONS[state]}) spanfill${word}`;
    this.item.tooltip = this.summary;
    this.item.accessibilityInformation = { label: this.summary };
    this.item.backgroundColor =
      state === "error" ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
  }

  dispose(): void {
    this.item.dispose();
  }
}
