// Requests to the server, with the token that it asks for. Paths are relative, so that the console
// also works under a proxy's prefix.
import { byId } from "./page.js";

// An error as the server words it. `position` is the byte of the SQL at fault, if there is one.
export class Refusal extends Error {
  constructor({ error, position }) {
    super(error);
    this.position = position;
  }
}

let signingIn = null; // Requests that are refused together wait for one answer.

function signIn(reason) {
  const dialog = byId("sign-in");
  if (signingIn === null) {
    byId("refusal").textContent = reason;
    dialog.showModal();
    signingIn = new Promise((resolve) => {
      dialog.onclose = () => {
        // A header can hold only ASCII, which is all that a right token has.
        sessionStorage.setItem("token", byId("token").value.trim().replace(/[^ -~]/g, "?"));
        byId("token").value = "";
        signingIn = null;
        resolve();
      };
    });
  }
  return signingIn;
}

export async function request(path, options = {}) {
  for (;;) {
    const token = sessionStorage.getItem("token");
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(path, { ...options, headers, cache: "no-store" });
    if (response.ok) {
      return response;
    }
    const refusal = new Refusal(await response.json());
    if (response.status !== 401) {
      throw refusal;
    }
    if (token === sessionStorage.getItem("token")) {
      await signIn(token ? refusal.message : "");
    }
  }
}

export const requestJson = async (path) => (await request(path)).json();
