// Asks what becomes of working helpers when the person quits.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { asFailure, quit } from "../host";
import type { Failure } from "../model";
import { Pending } from "../parts/Buttons";
import { Page } from "../parts/Page";
import { goBack } from "../state/route";

export function QuitPage(): JSX.Element {
  const [failure, setFailure] = useState<Failure>();
  const leave = (stop: boolean): Promise<void> => quit(stop).catch((error) => setFailure(asFailure(error)));
  return (
    <Page title="Quit">
      <div class="empty">
        <h2>Helpers are still working</h2>
        <p class="soft">They can carry on without this app, but it will not tell you when they ask or report.</p>
        <div class="stack">
          <button type="button" class="primary large" onClick={() => leave(false)}>
            Quit and leave them running
          </button>
          <button type="button" class="large" onClick={() => leave(true)}>
            Stop them and quit
          </button>
          <button type="button" class="bare large" onClick={goBack}>
            Cancel
          </button>
        </div>
        {failure && <Pending failure={failure} />}
      </div>
    </Page>
  );
}
