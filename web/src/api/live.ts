import type { Failure } from "../model/load";
import type { Profile, Question } from "../model/profile";
import { followsNow } from "../model/range";
import type { Parameters } from "../model/state";
import { apiUrl, get, routes } from "./client";
import { ApiError, failureOf, readAnswer } from "./errors";

export type Connection = "connecting" | "open" | "reconnecting" | "closed";

export interface LiveListener {
  onProfile: (profile: Profile) => void;
  onFailure: (failure: Failure) => void;
  onConnection: (connection: Connection) => void;
}

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;

/**
 * The server pushes only when data arrives. After this much silence the socket is opened anew, which moves a relative
 * range along, and also replaces a connection that died without a word.
 */
const SILENCE_MS = 15_000;

/** Keeps one question's profile up to date over a WebSocket, through restarts and outages, until it is closed. */
export class LiveProfile {
  readonly #question: Question & Parameters;
  readonly #listener: LiveListener;
  readonly #closing = new AbortController();
  #socket: WebSocket | undefined;
  #timer: number | undefined;
  #retryMs = FIRST_RETRY_MS;
  #hasAnswered = false;

  constructor(question: Question & Parameters, listener: LiveListener) {
    this.#question = question;
    this.#listener = listener;
    listener.onConnection("connecting");
    document.addEventListener("visibilitychange", () => this.#connect(), { signal: this.#closing.signal });
    this.#connect();
  }

  /** The listener hears nothing after this. */
  close(): void {
    this.#closing.abort();
    this.#disconnect();
  }

  #connect(): void {
    this.#disconnect();
    if (document.hidden) {
      return; // A forgotten tab would otherwise cost the server several queries a second.
    }

    const socket = new WebSocket(apiUrl("live", this.#question).replace(/^http/, "ws"));
    let hasOpened = false;
    socket.onopen = () => {
      hasOpened = true;
    };
    socket.onmessage = (event) => this.#receive(String(event.data));
    socket.onclose = () => (hasOpened ? this.#retry() : this.#diagnose());
    this.#socket = socket;
  }

  #disconnect(): void {
    clearTimeout(this.#timer);
    if (this.#socket !== undefined) {
      this.#socket.onmessage = null;
      this.#socket.onclose = null;
      this.#socket.close();
    }
  }

  #connectIn(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#connect(), delayMs);
  }

  #receive(text: string): void {
    clearTimeout(this.#timer);
    this.#listener.onConnection("open");
    try {
      this.#deliver(readAnswer(text, routes.tree.decode));
      this.#retryMs = FIRST_RETRY_MS;
      if (followsNow(this.#question)) {
        this.#connectIn(SILENCE_MS);
      }
    } catch (error) {
      this.#listener.onFailure(failureOf(error));
      this.#connectIn(SILENCE_MS);
    }
  }

  #deliver(profile: Profile): void {
    this.#hasAnswered = true;
    this.#listener.onProfile(profile);
  }

  #retry(): void {
    this.#listener.onConnection("reconnecting");
    // The jitter keeps every viewer of a restarted server from coming back at the same instant.
    this.#connectIn(this.#retryMs * (0.75 + Math.random() / 2));
    this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS);
  }

  /**
   * A browser does not say why an upgrade failed, so this asks the same question over plain HTTP. Behind a proxy that
   * blocks WebSockets, those answers keep the graph moving.
   */
  async #diagnose(): Promise<void> {
    const { signal } = this.#closing;
    try {
      const profile = await get(apiUrl(routes.tree.path, this.#question), routes.tree.decode, signal);
      signal.throwIfAborted();
      this.#deliver(profile);
    } catch (error) {
      if (signal.aborted) {
        return;
      }
      const isFinal = error instanceof ApiError && error.isFinal;
      // During an outage the last graph is worth more than an error in its place.
      if (isFinal || !this.#hasAnswered) {
        this.#listener.onFailure(failureOf(error));
      }
      if (isFinal) {
        this.#listener.onConnection("closed");
        return;
      }
    }
    this.#retry();
  }
}
