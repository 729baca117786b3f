import { render } from "preact";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/values.css";
import "./styles/views.css";
import { LIVE_EVERY_MS, live, refreshLive } from "./api/live";
import { repeat } from "./api/poll";
import { App } from "./views/App";

repeat(async () => {
  // Asking again with a token that was refused would only fill the host's log.
  if (live.value.error?.status !== 401) await refreshLive();
  return LIVE_EVERY_MS;
});

render(<App />, document.getElementById("console") as HTMLElement);
