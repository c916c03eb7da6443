// The stated odds: which results can come up, and the list that shows them.
"use strict";

// From 0 to 1, for odds as rules/odds.py takes them: "12,5 %", "1/8" or "125 in 1,000".
function readOdds(odds) {
  const plain = odds.normalize("NFKC").replace(/\s/g, "");
  if (plain.endsWith("%")) return Number(plain.slice(0, -1).replace(",", ".")) / 100;
  const [wins, draws] = plain.replaceAll(",", "").split(/\/|in/i);
  return wins / draws;
}

// Always a percentage, so that prizes can be compared. One that had to be rounded says so.
function formatChance(chance) {
  const isExact = Math.abs(chance.toPrecision(9) - chance) <= chance * 1e-14;
  const percent = chance.toLocaleString(LOCALE, { style: "percent", maximumSignificantDigits: isExact ? 9 : 4 });
  return isExact ? percent : `≈${percent}`;
}

// The prizes as they stand for this player. `own` has the odds of their segment, once those are known.
// `chance` is null for a prize that is not rolled for. `out` comes from `Standing`.
function offered(prizes, own) {
  return prizes.map((prize) => {
    const odds = (prize.odds_differ_by_segment && own?.[prize.id]) || prize.odds;
    return { ...prize, chance: odds ? readOdds(odds) : null, mayDiffer: prize.odds_differ_by_segment && !own };
  });
}

// What the next draw can give. A prize that is out is kept, to be marked so.
function possibleResults(prizes) {
  const covered = prizes.filter(({ out }) => !out).reduce((sum, { chance }) => sum + chance, 0);
  const mayMiss = covered < 1 - 1e-13;
  const isPossible = ({ consolation, chance, guaranteed_by, mayDiffer }) => {
    if (consolation) return mayMiss;
    return chance !== 0 || mayDiffer || (guaranteed_by && mayMiss);
  };
  const isConsoled = prizes.some(({ consolation, out }) => consolation && !out);
  return { prizes: prizes.filter(isPossible), mayLose: mayMiss && !isConsoled };
}

function showOdds(lists, prizes, own) {
  const { texts } = lists;
  const inWords = ({ out, consolation, chance, guaranteed_by }) => {
    if (out) return texts[out];
    if (chance === null) return consolation ? texts.by_consolation : texts.by_moment;
    return (chance === 0 && guaranteed_by && texts.by_guarantee) || formatChance(chance);
  };
  const rows = offered(prizes, own).map((prize) => {
    const row = lists.row(prize, inWords(prize));
    const note = (text, blanks) => text && lists.add(row, "p", { className: "dates note", textContent: fillIn(text, blanks) });
    if (prize.out) row.className = "out";
    if (prize.mayDiffer && !prize.out) note(texts.odds_differ);
    if (prize.guaranteed_by && !prize.out) note(texts.guarantee, { count: prize.guaranteed_by });
    return row;
  });
  document.getElementById("odds").replaceChildren(...rows);
}
