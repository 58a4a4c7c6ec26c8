export const MESSAGE_STATUSES = ["queued", "held", "delivered", "unconfirmed", "failed", "canceled"] as const;
export type MessageStatus = (typeof MESSAGE_STATUSES)[number];

export const OPEN_STATES = ["pending", "in-progress", "blocked"] as const;
export const ITEM_STATES = [...OPEN_STATES, "done", "handed-off", "failed", "denied", "canceled"] as const;
export type ItemState = (typeof ITEM_STATES)[number];

export function isOpen(state: string): boolean {
  return OPEN_STATES.some((open) => open === state);
}

/** Most urgent first. */
export const PRIORITIES = ["critical", "urgent", "routine"] as const;
export type Priority = (typeof PRIORITIES)[number];

export const TIERS = ["critical", "fast", "routine", "deep"] as const;
export type Tier = (typeof TIERS)[number];

/** How long after its claim an item is overdue. */
export const TIER_MINUTES: Record<Tier, number> = { critical: 15, fast: 30, routine: 4 * 60, deep: 24 * 60 };

export const TARGETED_REASONS = ["handed_off_to", "blocked_on", "escalation"] as const;
export const CLOSURE_REASONS = ["no-follow-on", "denied", "canceled", ...TARGETED_REASONS] as const;

export const CHANGE_VERBS = ["claim", "unclaim", "update", "done", "block", "resolve"] as const;
export type ChangeVerb = (typeof CHANGE_VERBS)[number];

export const NOTIFIER_FORMATS = ["json", "ntfy", "slack", "discord"] as const;
export type NotifierFormat = (typeof NOTIFIER_FORMATS)[number];
