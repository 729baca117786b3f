// How long things last, in milliseconds of event time.
const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

/** A copy that comes later than this fails as a late record, so it is never counted twice. */
export const REMEMBER_IDS_MS = 7 * DAY;
export const RATE_LASTS_MS = 4 * DAY;
export const VELOCITY_MS = 10 * MINUTE;
export const SETTLE_WITHIN_MS = 3 * DAY;
