// Who is signed in. The server enforces rights; this only hides what it would refuse.

import { get } from "./api.js";

/** `room` is the subtree that the user may see, and is empty for all. */
export const user = { name: null, role: "read", room: "" };

export async function loadUser() {
  Object.assign(user, await get("me"));
}

/** What needs `admin` concerns the whole deployment, so it also needs every room. */
export function may(role) {
  if (role === "admin") return user.role === "admin" && !user.room;
  return role === "read" || ["operate", "admin"].includes(user.role);
}

/** The single token has many holders, who name themselves. */
export const isShared = () => user.name === "admin";

export const sees = (room) => !user.room || room === user.room || room.startsWith(`${user.room}/`);
