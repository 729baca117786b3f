const PATHS = {
  alert: "M8 2.2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
  arrow: "M3 8h10M9 4l4 4-4 4",
  check: "M3 8.5l3.2 3.2L13 4.8",
  chevron: "M6 4l4 4-4 4",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 4.8V8l2.2 1.4",
  close: "M4 4l8 8M12 4l-8 8",
  "dead-letter": "M2 4h12v8.5H2zM2 4.5l6 4.5 6-4.5",
  edit: "M3 13l.6-3L11 2.6 13.4 5 6 12.4z",
  moon: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a5 5 0 0 0 7 7z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5z",
  plus: "M8 3v10M3 8h10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5 14 14",
  "sign-out": "M6.5 2.5H3v11h3.5M6.5 8H14M11 5l3 3-3 3",
  skip: "M3.5 3.5 10 8l-6.5 4.5zM12.5 3.5v9",
  sun: "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  table: "M2.5 3h11v10h-11zM2.5 6.5h11M6.5 6.5V13",
  topic: "M3 4.5v7M6.3 4.5v7M9.7 4.5v7M13 4.5v7",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  undo: "M5.5 3 2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  upload: "M8 10.5v-8M5 5.5l3-3 3 3M2.5 10.5v3h11v-3",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
