// A transform whose top level throws, after it has waited.
await null;
throw new RangeError("on line three");

export const transform = () => [];
