// Every page. To add one, write a module in pages/ and list it here.
//
// `render` takes the place that `currentPlace` gives, and returns elements. Whatever needs the API
// goes inside `live`, which keeps it up to date. A page with a `subject` is not made anew while
// that stays the same: its live parts read the address themselves.
//
// These are plain ES modules, with no build step. Make elements with `h` of lib/dom.js: nothing
// parses markup, so users' names stay text. The content security policy allows no inline script or
// style, and no other host. tests/external/dashboard/ drives the pages in Chromium.

import { auditPage } from "./pages/audit.js";
import { gapsPage } from "./pages/gaps.js";
import { healthPage } from "./pages/health.js";
import { historyPage } from "./pages/history.js";
import { incidentPage } from "./pages/incident.js";
import { incidentsPage } from "./pages/incidents.js";
import { loungePage } from "./pages/lounge.js";
import { peersPage } from "./pages/peers.js";
import { predictorsPage } from "./pages/predictors.js";
import { queuePage } from "./pages/queue.js";
import { roomsPage } from "./pages/rooms.js";
import { searchPage } from "./pages/search.js";
import { seriesPage } from "./pages/series.js";
import { silencesPage } from "./pages/silences.js";

export const PAGES = [
  { path: "", title: "Focus", isTab: true, render: queuePage },
  { path: "rooms", title: "Rooms", isTab: true, render: roomsPage },
  {
    path: "incidents",
    title: "Incidents",
    isTab: true,
    subject: ({ id }) => id,
    render: (place) => (place.id ? incidentPage : incidentsPage)(place),
  },
  { path: "gaps", title: "Gaps", isTab: true, render: gapsPage },
  { path: "silences", title: "Silences", isTab: true, render: silencesPage },
  { path: "history", title: "History", isTab: true, render: historyPage },
  { path: "predictors", title: "Predictors", isTab: true, render: predictorsPage },
  { path: "lounge", title: "Lounge", isTab: true, render: loungePage },
  { path: "peers", title: "Peers", isTab: true, needsAllRooms: true, render: peersPage },
  { path: "audit", title: "Audit", isTab: true, render: auditPage },
  { path: "health", title: "Health", isTab: true, render: healthPage },
  { path: "series", title: "Series", subject: ({ query }) => JSON.stringify([query.room, query.event_type]), render: seriesPage },
  { path: "search", title: "Search", render: searchPage },
];
