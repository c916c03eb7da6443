"""The proof page's words. A campaign cannot replace them, since they are said about its host."""

_ENGLISH_AND_CHINESE = {
    "not_found": (
        "There is no proof at this address. Please check the link.",
        "这个地址没有公开的证明，请检查链接。",
    ),
    "busy": ("We cannot show this right now. Please try again in a moment.", "暂时无法显示，请稍后重试。"),
    "retry": ("Try again", "重试"),
    "title": ("Proof of the draw", "抽奖公正性证明"),
    "intro": (
        "The host of this promotion publishes these facts and files, so that anyone can check the results. "
        "Players appear only under an alias.",
        "主办方公布以下信息和文件，供任何人核验结果。参与者只以代号出现。",
    ),
    "rehearsal": ("Rehearsal: this is a test, and no prize is real.", "演练：这只是测试，奖品均无效。"),
    "other_language": ("中文", "English"),
    "whole_campaign": ("The whole campaign", "返回整个活动"),
    "as_of": ("As of {time}. Times are in {zone}.", "更新于 {time}。时区：{zone}。"),
    "previous": ("Previous", "上一页"),
    "next": ("Next", "下一页"),
    "pages": ("Pages", "分页"),
    "page_of": ("Page {page} of {pages}", "第 {page} 页，共 {pages} 页"),
    # The campaign.
    "record": ("The campaign's record", "活动记录"),
    "commitment": ("Commitment", "承诺值"),
    "commitment_note": (
        "A fingerprint of the secret seed from which every roll comes. It must never change.",
        "秘密种子的指纹。每次抽奖的随机数都来自这个种子，承诺值绝不应改变。",
    ),
    "head": ("Head of the log", "日志链头"),
    "head_note": (
        "A fingerprint of all {count} entries so far. Keep a copy, and a later change to them can be shown.",
        "目前全部 {count} 条记录的指纹。保存一份，日后这些记录若被改动就能发现。",
    ),
    "seed": ("Seed", "种子"),
    "seed_secret": (
        "Secret until the campaign is closed. The audit file is offered here then, too.",
        "活动关闭前保密。届时这里还会提供审计文件。",
    ),
    "audit_file": ("Download the audit file", "下载审计文件"),
    # A drawing.
    "open": ("Open", "进行中"),
    "not_open": ("Not open yet", "尚未开始"),
    "unsealed": ("Closed, not yet sealed", "已截止，尚未封存"),
    "sealed": ("Sealed", "已封存"),
    "drawn": ("Drawn", "已开奖"),
    "late": ("Sealed late", "封存过晚"),
    "overdue": (
        "The round is already due, and the list is not sealed. Its seal will be late.",
        "该轮随机数已经产生，但名单尚未封存，因此封存将晚于该轮。",
    ),
    "prizes": ("Prizes", "奖品"),
    "unawarded": (
        "{count} not awarded: no entrant or reserve was left",
        "{count} 份未发出：已没有参与者或候补",
    ),
    "opens": ("Entries open", "开始时间"),
    "closes": ("Entries close", "截止时间"),
    "entries": ("Entries", "参与情况"),
    "counts": ("Entrants: {entrants}. Tickets: {tickets}.", "{entrants} 位参与者，共 {tickets} 张抽奖券。"),
    "uncounted": ("Counted when the list is sealed.", "名单封存时统计。"),
    "per_draw": ("Each draw is a ticket.", "每抽奖一次得一张抽奖券。"),
    "per_player": ("Each player has one ticket.", "每位参与者一张抽奖券。"),
    "digest": ("Digest", "摘要"),
    "digest_note": (
        "A fingerprint of the sealed list. Keep a copy from before the round is due.",
        "已封存名单的指纹。请在该轮随机数产生之前保存一份。",
    ),
    "sealed_at": ("Sealed, says the host", "封存时间（主办方所述）"),
    "round": ("Beacon round", "随机信标轮次"),
    "round_due": ("{round}, due {time}", "第 {round} 轮，产生于 {time}"),
    "signature": ("The round's signature", "该轮的签名"),
    "compare": ("Compare it at drand", "到 drand 核对"),
    "places": ("Winners and reserves, as they stand", "当前的中奖者和候补"),
    "nobody": ("Nobody entered.", "无人参与。"),
    "winner": ("Won: {prize}", "获得：{prize}"),
    "reserve": ("Reserve", "候补"),
    "forfeited": ("Forfeited: {prize}", "已失去资格：{prize}"),
    "all_places": ("See all {count} places", "查看全部 {count} 个名次"),
    "proof_file": ("Download the proof file", "下载证明文件"),
    # Checking.
    "check": ("Check it yourself", "自行核验"),
    "check_note": (
        "This page comes from the host, so it is no proof by itself. The files are: check one on your own computer, "
        "or give it to someone you trust. The program fairdraw does it with these commands.",
        "本页面由主办方提供，页面本身不是证明，文件才是：你可以在自己的电脑上核验，或交给你信任的人。"
        "用程序 fairdraw 运行以下命令即可。",
    ),
    "a_file": ("FILE", "文件"),
    "a_digest": ("DIGEST", "摘要"),
    "a_commitment": ("COMMITMENT", "承诺值"),
    "a_head": ("HEAD", "链头"),
    # The player's own part, which the script fills in.
    "yours": ("Your part", "你的记录"),
    "your_alias": ("Your alias", "你的代号"),
    "find_note": (
        "Follow the link beside your result on the campaign's page, or enter your alias.",
        "请从活动页面上结果旁的链接进入，或输入你的代号。",
    ),
    "find": ("Look up", "查询"),
    "no_script": (
        "Turn on JavaScript to see your own tickets and rolls.",
        "请启用 JavaScript 以查看你自己的记录。",
    ),
    "bad_alias": (
        "That is not an alias. It has 32 letters and digits: copy it whole.",
        "这不是有效的代号。代号由 32 个字母和数字组成，请完整复制。",
    ),
    "loading": ("Looking…", "查询中…"),
    "nothing": ("The log has no draw under this alias.", "日志中没有这个代号的抽奖记录。"),
    "you": ("You", "你"),
    "your_tickets": ("Your tickets: {count}", "你的抽奖券：{count} 张"),
    "tickets_so_far": (
        "Your tickets: {count}. The count is final only when the list is sealed.",
        "你的抽奖券：{count} 张。以封存的名单为准。",
    ),
    "tickets_in": ("Your tickets in {drawing}: {count}", "你在“{drawing}”中有 {count} 张抽奖券"),
    "place_in": ("{drawing}: place {place}.", "{drawing}：第 {place} 名。"),
    "draw": ("Draw {n}", "第 {n} 次抽奖"),
    "entry": ("Entry {n}", "第 {n} 次参与"),
    "imported": (
        "The host entered you from a list, as with entries by post.",
        "你的参与记录由主办方从名单导入（例如邮寄参与）。",
    ),
    "no_prize": ("No prize", "未中奖"),
    "receipt": ("Receipt", "回执"),
    "segment": ("Odds for the group {segment}", "适用分组：{segment}"),
    "earlier": ("Show earlier draws", "查看更早的抽奖"),
    "link_agrees": ("The log has the receipt that is in your link.", "日志中的回执与你链接中的一致。"),
    "link_missing": (
        "Your link names draw {n}, but the log does not have it. Keep the link, and ask the host.",
        "你的链接指向第 {n} 次抽奖，但日志中没有这条记录。请保存链接并联系主办方。",
    ),
    "link_differs": (
        "The log has another receipt or group than your link. Keep the link, and ask the host.",
        "日志中的回执或分组与你的链接不一致。请保存链接并联系主办方。",
    ),
    "other_commitment": (
        "The commitment on this page is not the one in your link. Keep the link, and ask the host.",
        "本页的承诺值与你链接中的不同。承诺值绝不应改变，请保存链接并联系主办方。",
    ),
    "until_close": (
        "When the campaign is closed, come back: your browser will then work each roll out again.",
        "活动关闭后请再来：届时你的浏览器会重新计算每一次抽奖。",
    ),
    "no_crypto": (
        "Your browser cannot work the rolls out here, because this page is not secure (HTTPS). Nothing was checked.",
        "本页面不是安全连接（HTTPS），浏览器无法在此重新计算，因此没有进行任何核验。",
    ),
    "seed_right": (
        "Your browser checked the seed: it matches the commitment. It worked out the rolls below itself, but took "
        "the odds from the host.",
        "你的浏览器已核验种子：与承诺值一致。下面的随机数由浏览器自行算出，概率则由主办方提供。",
    ),
    "seed_wrong": (
        "The seed is wrong: it does not match the commitment, so no roll can be checked. Ask the host.",
        "种子有误：与承诺值不一致，因此无法核验任何抽奖。请联系主办方。",
    ),
    "rolled": ("Your roll, from 0 to 100, was {roll}.", "你的随机数（0 到 100）是 {roll}。"),
    "range": ("{low} to {high}", "{low} 至 {high}"),
    "no_range": ("None", "无"),
    "landed": ("Your roll", "落在这里"),
    "odds": ("Prize and odds", "奖品与概率"),
    "rolls": ("Rolls", "随机数范围"),
    "match": ("That matches your result.", "与你的结果一致。"),
    "match_consolation": (
        "That matches your result: the roll won nothing, so you got the consolation prize.",
        "与你的结果一致：随机数未中奖，所以你获得了安慰奖。",
    ),
    "blocked": (
        "Your roll was not used. The host marked this draw as blocked, as it does for a suspected bot, so it could "
        "win only a consolation prize and gave no ticket. Nothing here shows whether that was fair.",
        "你的随机数没有被使用。主办方把这次抽奖标记为屏蔽（例如怀疑是机器人），因此最多只能获得安慰奖，也不计抽奖券。"
        "这里无法证明屏蔽是否正当。",
    ),
    "moment": (
        "Your roll was not used: this prize goes to the first draw after a secret moment.",
        "你的随机数没有被使用：这个奖品归幸运时刻之后的第一次抽奖。",
    ),
    "guarantee": (
        "Your roll did not give this prize. The rules guarantee it from draw {n} on, to one who has won nothing.",
        "这个奖品不是由随机数得出的。规则保证：从第 {n} 次起，尚未中奖的人可获得它。",
    ),
    "withheld": (
        "Your roll landed on {prize}, but you did not get it. The rules allow that only if {reasons}.",
        "你的随机数落在“{prize}”，但你没有得到它。只有在以下情况下规则才允许这样：{reasons}。",
    ),
    "unkept": (
        "The rules guaranteed you {prize} on this draw, but you did not get it. They allow that only if {reasons}.",
        "按规则这次应保底获得“{prize}”，但你没有得到它。只有在以下情况下规则才允许这样：{reasons}。",
    ),
    "or": (", or ", "，或"),
    "limit_stock": ("it was sold out", "奖品已抽完"),
    "limit_pace": ("its share for that day or hour was gone", "当天或该时段的份额已抽完"),
    "limit_player": ("you had reached a limit on wins", "你已达到中奖次数上限"),
    "limit_codes": ("its codes had run out", "兑换码已用完"),
    "needs_file": (
        "This page cannot confirm that. Checking the audit file can.",
        "本页面无法判断是否确实如此，核验审计文件才能确认。",
    ),
    "mismatch": (
        "That does not match your result, and no rule explains it. Keep this link, and ask the host.",
        "与你的结果不一致，且没有任何规则可以解释。请保存链接并联系主办方。",
    ),
}

TEXTS = {
    language: {name: pair[at] for name, pair in _ENGLISH_AND_CHINESE.items()}
    for at, language in enumerate(("en", "zh"))
}
