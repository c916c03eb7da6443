// Whether the player can play, and for what. A message is a text's name and its blanks.
"use strict";

class Standing {
  // `me` is null until the player's own view is known. `earnsTicket` is whether a draw would enter a drawing.
  constructor(campaign, me, earnsTicket) {
    Object.assign(this, { campaign, me, earnsTicket });
  }

  // The last day's hours may end before the campaign does.
  get isOver() {
    const { state, next_opening } = this.campaign;
    if (state === "not_started" || state === "outside_hours") return next_opening === null;
    return state === "ended" || state === "closed";
  }

  get nextOpening() {
    const time = this.campaign.next_opening ?? this.campaign.starts;
    return { time: time && when(time) };
  }

  // The prizes, each with `out`: the name of the text that says why it cannot be won now, or null.
  get prizes() {
    return this.campaign.prizes.map((prize) => ({ ...prize, out: this.whyOut(prize) }));
  }

  whyOut({ id, sold_out, out_for, per_user, consolation }) {
    const { campaign, me } = this;
    const isReached = (count, limit) => limit != null && count >= limit;
    if (sold_out) return "sold_out";
    if (me?.won && isReached(me.won.get(id) ?? 0, per_user)) return "at_limit";
    if (me?.won && !consolation && isReached(me.winCount, campaign.wins_per_user)) return "at_limit";
    if (out_for === "today") return campaign.next_opening ? "gone_today" : "sold_out";
    return out_for ? "gone_for_now" : null;
  }

  // Why no prize but a consolation can be won now, if none can.
  get noPrize() {
    const prizes = offered(this.prizes, this.me?.odds).filter(({ chance, guaranteed_by }) => chance !== 0 || guaranteed_by);
    const main = prizes.filter(({ consolation }) => !consolation);
    const reasons = (main.length ? main : prizes).map(({ out }) => out);
    if (reasons.length === 0 || reasons.includes(null)) return null;
    if (reasons.includes("gone_for_now")) return ["prizes_gone_for_now"];
    if (reasons.includes("gone_today")) return ["prizes_gone_today", this.nextOpening];
    return [reasons.includes("at_limit") ? "win_limit" : "prizes_gone"];
  }

  // What a draw gives all the same.
  get comfort() {
    const prize = this.prizes.find(({ consolation, out }) => consolation && !out);
    if (prize) return ["still_consolation", { prize: prize.name }];
    return this.earnsTicket ? ["still_ticket"] : null;
  }

  get noChance() {
    const { draws_per_user, draws_per_user_per_day, next_opening } = this.campaign;
    if (this.me?.left !== 0) return null;
    const { made, earned } = this.me;
    const hasFreeDraws = draws_per_user === null || made - earned < draws_per_user;
    if (draws_per_user_per_day && hasFreeDraws && next_opening) return ["come_back", this.nextOpening];
    if (made !== 0) return ["no_chances"];
    return [setup.exchanges && exchange ? "pack_needed" : "no_chances_yet"];
  }

  get noDraw() {
    const { out_of_draws, next_opening } = this.campaign;
    if (!out_of_draws) return null;
    return out_of_draws === "today" && next_opening ? ["come_back", this.nextOpening] : ["all_drawn"];
  }

  // Why a draw would be refused, or would spend a chance on nothing.
  // What another day does not mend comes first, so that no one is asked back in vain.
  get obstacle() {
    const { state, hours, timezone } = this.campaign;
    if (this.isOver) return ["ended"];
    if (state === "paused") return [state];
    if (state === "not_started") return [state, this.nextOpening];
    if (this.me?.blocked) return ["blocked"];
    const all = [this.noDraw, !this.comfort && this.noPrize, this.noChance].filter(Boolean);
    const lasting = all.find(([name]) => ["all_drawn", "win_limit", "prizes_gone", "no_chances"].includes(name));
    if (lasting) return lasting;
    if (state === "outside_hours") return [state, { hours: `${hours} (${timezone})`, ...this.nextOpening }];
    return this.noChance ?? all[0] ?? null;
  }

  // What one who can play should know first: two messages, or none.
  get warnings() {
    return this.noPrize && this.comfort ? [this.noPrize, this.comfort] : [];
  }
}
