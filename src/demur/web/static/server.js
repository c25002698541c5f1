// Talking to the server, so that a lost connection loses no answer and repeats none.

import { $ } from "./dom.js";

const PATIENCE_MS = 15_000;
const LONGEST_PAUSE_MS = 2000;

/** The server understood the request and turned it down, so that asking again is of no use. */
export class Refusal extends Error {}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const receipt = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function trouble(text) {
  if ($("trouble").textContent !== text) $("trouble").textContent = text;
}

addEventListener("error", (event) => trouble(event.message));

/** Ask until the server replies. Every request is safe to repeat. */
export async function call(name, body, patience = PATIENCE_MS) {
  const request = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    // Half of an emoji, left by a cut, is no valid JSON text.
    body: JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value),
  };
  for (let wait = 100, hasFailed = false; ; wait = Math.min(2 * wait, LONGEST_PAUSE_MS)) {
    let problem = "No connection to the server. Nothing is lost, and this page keeps trying.";
    try {
      const response = await fetch(`api/${name}`, { ...request, signal: AbortSignal.timeout(patience) });
      if (response.ok) {
        const reply = await response.json();
        if (hasFailed) trouble("");
        return reply;
      }
      if (response.status === 400) throw new Refusal(await response.text());
      if ([403, 500, 503].includes(response.status)) problem = await response.text();
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    hasFailed = true;
    trouble(problem);
    await pause(wait);
  }
}

/** What this browser keeps about one job, across reloads and tabs. */
export class Memory {
  constructor(job) {
    this.prefix = `demur ${job} `;
    this.outbox = `${this.prefix}answer `;
  }

  get(name) {
    return JSON.parse(localStorage.getItem(this.prefix + name));
  }

  set(name, value) {
    localStorage.setItem(this.prefix + name, JSON.stringify(value));
  }

  /** Keep an answer until the server has it on disk. Those left from before go first. */
  async deliver(answer) {
    await this.flush();
    const key = `${this.outbox}${Date.now()} ${answer.receipt}`;
    localStorage.setItem(key, JSON.stringify(answer));
    return this.#send(key, answer);
  }

  async flush() {
    for (const key of Object.keys(localStorage).filter((each) => each.startsWith(this.outbox)).sort()) {
      const answer = JSON.parse(localStorage.getItem(key));
      if (answer) await this.#send(key, answer);
    }
  }

  async #send(key, answer) {
    try {
      return await call("answer", answer);
    } finally {
      localStorage.removeItem(key);
    }
  }

  /** Call back when another tab has delivered an answer. */
  watch(changed) {
    addEventListener("storage", (event) => {
      if (event.key?.startsWith(this.outbox) && event.newValue === null) changed();
    });
  }
}
