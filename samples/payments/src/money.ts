// An amount is a bigint of its currency's smallest unit. A rate is a bigint too: what a million of
// those units are worth in US cents.

export const USD_RATE = 1_000_000n;

/** Rounds half a cent up. */
export const toUsdCents = (amount: bigint, rate: bigint) =>
  (amount * rate + USD_RATE / 2n) / USD_RATE;
