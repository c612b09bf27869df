/** What a route may ask of whoever calls it. */
export type Permission = "read" | "review" | "operate";

/** The roles that permit something. Any other role only lets a reviewer answer the reviews that name it. */
export const ROLES = {
  viewer: ["read"],
  reviewer: ["read", "review"],
  operator: ["read", "operate"],
  admin: ["read", "review", "operate"],
} as const satisfies Record<string, readonly Permission[]>;

/** The roles that give a permission. */
export function rolesFor(permission: Permission): string[] {
  return Object.entries<readonly Permission[]>(ROLES).flatMap(([role, given]) =>
    given.includes(permission) ? role : [],
  );
}

export function permits(roles: readonly string[], permission: Permission): boolean {
  return rolesFor(permission).some((role) => roles.includes(role));
}

/** Whether someone may answer a review that asks for `role`, if it asks for one. An admin holds every role. */
export function mayReview(roles: readonly string[], role: string | undefined): boolean {
  return permits(roles, "review") && (role === undefined || roles.includes(role) || roles.includes("admin"));
}
