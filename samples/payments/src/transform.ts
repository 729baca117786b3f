// One module holds every stage. The setting STAGE says which one a deployment runs.
import { config, type InputRecord, type Output, type Timer } from "ichido";
import * as match from "./match.ts";
import * as price from "./price.ts";
import * as screen from "./screen.ts";
import * as totals from "./totals.ts";

interface Stage {
  init?(): void;
  transform(record: InputRecord): Output[];
  onTimer(timer: Timer): Output[];
}

const STAGES: Record<string, Stage> = { price, screen, match, totals };

let stage: Stage;

export function init() {
  stage = STAGES[config.get("STAGE") ?? ""];
  if (!stage) throw new Error(`set STAGE to one of ${Object.keys(STAGES).join(", ")}`);
  stage.init?.();
}

export const transform = (record: InputRecord) => stage.transform(record);
export const onTimer = (timer: Timer) => stage.onTimer(timer);
