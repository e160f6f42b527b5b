// Live decisions over the WebSocket, which is opened again whenever it breaks.

import { speakers } from "./api.js";
import { token } from "./token.js";

const RETRY_MS = 1500;
const MOST_BACKLOG_SECONDS = 3;

/**
 * onDecision gets each decision, with its turn's times counted from the first connection.
 * onTrouble gets a message when the connection breaks, and null when it works again.
 */
export function openStream(rate, { onDecision, onTrouble }) {
  const url = new URL("v1/listen", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  let socket, retry, trouble = null, seconds = 0, closed = false;

  function connect() {
    let offset = 0, reason = "The connection to speakerid is lost. Trying again…";
    url.search = new URLSearchParams({ rate, turns: true, utterances: false, token: token() ?? "" });
    socket = new WebSocket(url);
    socket.onopen = () => (offset = seconds);
    socket.onmessage = ({ data }) => {
      const decision = JSON.parse(data);
      if (decision.status === "error") return void (reason = decision.message);
      if (trouble) onTrouble((trouble = null));
      const { turn } = decision;
      if (turn) Object.assign(turn, { start: turn.start + offset, end: turn.end + offset });
      onDecision(decision);
    };
    socket.onclose = () => {
      if (trouble !== reason) onTrouble((trouble = reason));
      retry = setTimeout(reconnect, RETRY_MS);
    };
  }

  // A WebSocket is not told that it needs a new token. A request is, and asks for one.
  async function reconnect() {
    const { code, message } = await speakers().catch((error) => error);
    if (closed) return;
    if (code === "token") onTrouble((trouble = message));
    else connect();
  }

  connect();
  return {
    send(samples) {
      seconds += samples.length / rate;
      const keepingUp = socket.bufferedAmount < 2 * rate * MOST_BACKLOG_SECONDS;
      if (socket.readyState === WebSocket.OPEN && keepingUp) socket.send(samples);
    },
    close() {
      closed = true;
      clearTimeout(retry);
      socket.onclose = socket.onmessage = null;
      socket.close();
    },
  };
}
