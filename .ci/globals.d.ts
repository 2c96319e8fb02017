// Django's JavaScript catalog defines these on every page that loads it.
declare function gettext(text: string): string;
declare function ngettext(singular: string, plural: string, count: number): string;
declare function pgettext(context: string, text: string): string;
declare function npgettext(context: string, singular: string, plural: string, count: number): string;
declare function interpolate(text: string, values: Record<string, unknown>, named: true): string;
declare function interpolate(text: string, values: unknown[], named?: false): string;
