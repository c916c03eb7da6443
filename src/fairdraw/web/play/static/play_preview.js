// Stands in for the server, so that the real page can show rules that are not stored. It runs before the page's script.
"use strict";

(() => {
  const { campaign, pretend } = JSON.parse(document.getElementById("setup").textContent);
  const draws = [];
  // Chances never run out here.
  const stated = campaign.draws_per_user_per_day ?? campaign.draws_per_user;
  const draws_left = stated === 0 ? 1 : stated;

  // Each prize in turn and then a loss, so that a few spins show every message.
  function draw() {
    const { prizes, mayLose } = possibleResults(offered(campaign.prizes));
    const results = mayLose ? [...prizes, null] : prizes;
    const prize = results[draws.length % results.length];
    const at = new Date(campaign.drawings.length ? new Date(campaign.drawings[0].closes) - 1 : Date.now()).toISOString();
    const n = draws.length + 1;
    const made = { id: `pretend-${n}`, n, at, draws_left, outcome: prize ? "won" : "lost", prize, consolation: !!prize?.consolation };
    draws.unshift({ ...made, ...(prize && pretend.wins[prize.id]) });
    return draws[0];
  }

  function me() {
    const tickets = ({ id, ticket_rule }) => [id, { tickets: ticket_rule === "per_draw" ? draws.length : Math.min(draws.length, 1) }];
    const drawings = Object.fromEntries(campaign.drawings.filter(({ state }) => state === "open").map(tickets));
    const wins = draws.filter(({ prize }) => prize);
    const claims = Object.fromEntries(wins.map(({ id, claim }) => [id, claim && { ...claim, state: "open" }]));
    return { draws_made: draws.length, draws_left, wins: 0, prizes_won: {}, draws: wins, revoked: [], claims, drawings };
  }

  window.fetch = async (path) => {
    if (path.endsWith("/qr")) return new Response(pretend.qr, { headers: { "content-type": "image/svg+xml" } });
    const answer = { public: () => campaign, me, draws: draw }[path.split("?")[0].split("/").at(-1)];
    const headers = { "content-type": "application/json" };
    return new Response(JSON.stringify(answer?.() ?? {}), { status: answer ? 200 : 404, headers });
  };

  // The page reads only `sub` from a token.
  const data = { type: "fairdraw:token", token: `pretend.${btoa('{"sub":"you12"}')}.pretend` };
  addEventListener("DOMContentLoaded", () => {
    dispatchEvent(new MessageEvent("message", { source: parent, origin: location.origin, data }));
  });
})();
