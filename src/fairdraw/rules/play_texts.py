"""The built-in texts of the player's page. A campaign may replace any of them, under `[play.texts.*]`."""

_ENGLISH_AND_CHINESE = {
    "spin": ("Spin", "立即抽奖"),
    "spin_again": ("Spin again", "再抽一次"),
    "retry": ("Try again", "重试"),
    "wheel": ("Prize wheel", "抽奖转盘"),
    "grid": ("Prize grid", "抽奖九宫格"),
    "no_prize": ("No prize", "谢谢参与"),
    "ready": ("Give the wheel a spin!", "转一转，试试手气！"),
    "spinning": ("Spinning…", "正在抽奖…"),
    "won": ("You won: {prize}", "恭喜你获得：{prize}"),
    "consolation": ("A little something for you: {prize}", "送你一份小礼物：{prize}"),
    "lost": ("No prize this time. Thanks for playing!", "这次没有中奖，感谢参与！"),
    "chances": ("Chances left: {count}", "剩余抽奖机会：{count} 次"),
    "no_chances": ("You have no chances left for now. Thanks for playing!", "暂时没有抽奖机会了，感谢参与！"),
    "no_chances_yet": (
        "You have no chances yet. Those that you earn will appear here.",
        "你还没有抽奖机会，获得后会显示在这里。",
    ),
    "come_back": ("That is all for today. Come back on {time}.", "今天的抽奖已用完，请于 {time} 再来。"),
    "all_drawn": ("Every draw has been taken. Thanks for coming!", "抽奖名额已用完，感谢关注！"),
    "not_started": ("We start on {time}.", "活动将于 {time} 开始，敬请期待！"),
    "outside_hours": (
        "We are open {hours} each day. Come back on {time}.",
        "活动每天 {hours} 开放，请于 {time} 再来。",
    ),
    "paused": ("This draw is paused. Please look again later.", "活动暂停中，请稍后再来。"),
    "ended": ("This draw has ended. Thanks for coming!", "活动已结束，感谢关注！"),
    "prizes_gone": ("The prizes have all been won.", "奖品已全部抽完。"),
    "prizes_gone_today": (
        "Today's prizes have all been won. More come on {time}.",
        "今日奖品已抽完，{time} 补充。",
    ),
    "prizes_gone_for_now": (
        "The prizes are gone for now. Please look again later.",
        "奖品暂时抽完了，请稍后再来。",
    ),
    "win_limit": ("You have reached the limit on prizes for one player.", "你的中奖次数已达上限。"),
    "still_consolation": ("You can still play for: {prize}", "继续参与仍可获得：{prize}"),
    "busy": (
        "It is very busy. Try again in a moment: it costs no extra chance.",
        "当前参与人数较多，请稍后重试，不会多扣抽奖机会。",
    ),
    "offline": (
        "We cannot connect. Check your connection and try again: it costs no extra chance.",
        "网络连接失败，请检查网络后重试，不会多扣抽奖机会。",
    ),
    "blocked": (
        "Sorry, we cannot let you play right now. If that seems wrong, please contact us.",
        "抱歉，你暂时无法参与。如有疑问，请联系我们。",
    ),
    "no_token": (
        "To play, sign in to the shop and open this page from there.",
        "请先登录商家，再从活动入口进入。",
    ),
    "expired": (
        "Your visit has timed out. Open this page from the shop again: your prizes are safe.",
        "登录已过期，请从活动入口重新进入，奖品不会丢失。",
    ),
    "my_prizes": ("My prizes", "我的奖品"),
    "none_yet": ("What you win will appear here.", "中奖后，奖品会显示在这里。"),
    "more": ("Show earlier prizes", "查看更早的奖品"),
    "revoked": ("Withdrawn", "已撤销"),
    "amount_off": ("{amount} off", "立减 {amount}"),
    "percent_off": ("{percent} off", "优惠 {percent}"),
    "max_discount": ("Up to {amount}", "最多减 {amount}"),
    "min_spend": ("On orders from {amount}", "满 {amount} 可用"),
    "valid_from": ("Valid from {time}", "{time} 起可用"),
    "valid_until": ("Valid until {time}", "有效期至 {time}"),
    "last_day": ("Last day: {time}", "截止日期：{time}"),
    "code_redeemed": ("Used", "已使用"),
    "code_expired": ("Expired", "已过期"),
    "code_voided": ("No longer valid", "已作废"),
    "copy": ("Copy code", "复制兑换码"),
    "copied": ("Copied", "已复制"),
    "qr": ("QR code", "二维码"),
    "odds": ("Prizes and odds", "奖品与中奖概率"),
    "odds_note": (
        "Odds are for each spin, while stock and limits allow. A slice's size does not show them.",
        "以上为每次抽奖的概率，受库存和中奖次数限制，与扇区大小无关。",
    ),
    "guarantee": (
        "Won nothing yet? This is yours by spin {count}, while stock and limits allow.",
        "一直未中奖？第 {count} 次必得，受库存和次数限制。",
    ),
    "odds_differ": (
        "The odds differ between members. Sign in to see yours.",
        "不同会员的概率不同，登录后可查看你的概率。",
    ),
    "by_guarantee": ("By guarantee only", "仅保底获得"),
    "by_moment": ("At a secret moment", "幸运时刻开出"),
    "by_consolation": ("If you win nothing else", "未中奖时赠送"),
    "sold_out": ("All gone", "已抽完"),
    "gone_today": ("Gone for today", "今日已抽完"),
    "gone_for_now": ("Gone for now", "暂时抽完"),
    "at_limit": ("You are at the limit", "你已达上限"),
    "check_result": ("Check this result", "核验这个结果"),
    "proof": ("Proof of the draw", "抽奖公正性证明"),
    "terms": ("Terms", "活动规则"),
    "no_script": ("Turn on JavaScript to play.", "请启用 JavaScript 后参与。"),
}
# Only the page of a campaign that has a drawing, a claim or an exchange holds these.
DRAWING_AND_CLAIM_TEXTS = {
    "drawings": ("Prize drawings", "定时开奖"),
    "all_drawings": ("Show all drawings", "查看全部场次"),
    "entries_open": ("Entries open on {time}.", "{time} 开始参与。"),
    "entries_close": ("Entries close on {time}.", "{time} 截止参与。"),
    "entries_closed": ("Entries have closed.", "参与已截止。"),
    "online_close": ("Online entries close on {time}.", "线上参与于 {time} 截止。"),
    "online_closed": ("Online entries have closed.", "线上参与已截止。"),
    "draw_due": ("Winners are drawn from {time}.", "{time} 起开奖。"),
    "drawn": ("The winners have been drawn.", "已开奖。"),
    "ticket_per_draw": ("Each time you play, you get a ticket.", "每参与一次，得一张抽奖券。"),
    "ticket_per_player": ("Each player gets one ticket.", "每人限一张抽奖券。"),
    "leftover": ("All that are left", "剩余全部"),
    "ticket_earned": ("You earned a ticket for the drawing.", "你获得了一张抽奖券，请等待开奖。"),
    "still_ticket": ("Playing still earns a ticket for the drawing.", "继续参与仍可获得抽奖券。"),
    "your_tickets": ("Your tickets: {count}", "我的抽奖券：{count} 张"),
    "drawing_won": ("You won! See your prizes.", "恭喜中奖！请查看我的奖品。"),
    "drawing_reserve": (
        "You are a reserve: a prize that is given up may pass to you.",
        "你是候补：如有人放弃奖品，可能递补给你。",
    ),
    "drawing_forfeited": (
        "You were picked, but the prize lapsed or was withdrawn.",
        "你曾中奖，但奖品已逾期或被撤销。",
    ),
    "drawing_not_picked": ("You were not picked this time.", "很遗憾，这次没有抽中你。"),
    "enter": ("Enter the drawing", "立即参与"),
    "enter_again": ("Get another ticket", "再领一张抽奖券"),
    "enter_ready": ("Enter for a chance to win!", "参与即有机会中奖！"),
    "entering": ("Entering…", "正在提交…"),
    "entered": ("You are in. Good luck!", "参与成功，祝你好运！"),
    "code_coming": ("Your code is on its way. Please look again later.", "兑换码准备中，请稍后再来查看。"),
    "claim": ("Claim your prize", "领取奖品"),
    "claim_by": ("Claim your prize by {time}", "请在 {time} 前领取奖品"),
    "claim_send": ("Send my details", "提交领奖信息"),
    "claim_sending": ("Sending…", "正在发送…"),
    "claim_received": ("We received your claim on {time}.", "已于 {time} 收到你的领奖申请。"),
    "claim_correct": ("Correct my details", "修改领奖信息"),
    "claim_again": (
        "For your privacy we do not show what you sent. Please fill it all in again.",
        "为保护隐私，已提交的内容不再显示，请重新填写全部信息。",
    ),
    "claim_check": ("Please check this: {field}", "请检查：{field}"),
    "claim_failed": (
        "We could not take your claim. What you typed is still here: please try again.",
        "提交未成功，填写的内容仍在，请重试。",
    ),
    "claim_fulfilled": ("This prize has been sent or handed over.", "奖品已发放。"),
    "claim_missed": ("The time to claim this prize ended on {time}.", "领奖已于 {time} 截止。"),
    "claim_lapsed": ("Lapsed", "已逾期"),
    "field_name": ("Full name", "姓名"),
    "field_address": ("Address", "收货地址"),
    "field_phone": ("Phone number", "手机号码"),
    "field_email": ("Email address", "电子邮箱"),
}
# Only the page of a campaign that has an exchange holds these.
EXCHANGE_TEXTS = {
    "pack_needed": ("Enter the code from your pack to play.", "输入包装上的抽奖码，即可参与。"),
    "pack_label": ("Code from your pack", "包装上的抽奖码"),
    "pack_how": ("Each code gives you more chances.", "每个抽奖码都可兑换抽奖机会。"),
    "pack_send": ("Add", "兑换"),
    "pack_added": ("Code accepted. Chances added: {count}", "兑换成功，获得 {count} 次抽奖机会。"),
    "pack_unknown": (
        "We do not know this code. Please check how it is written.",
        "找不到这个抽奖码，请检查是否输入有误。",
    ),
    "pack_used": ("This code has already been used.", "这个抽奖码已被使用。"),
    "pack_expired": ("This code has expired.", "这个抽奖码已过期。"),
    "pack_voided": ("This code is no longer valid.", "这个抽奖码已作废。"),
    "pack_not_yet": (
        "This code works from {time}. Please keep it.",
        "这个抽奖码 {time} 起可用，请妥善保管。",
    ),
    "pack_held": (
        "This code is in use at a checkout. Please try again later.",
        "这个抽奖码正在结账中使用，请稍后再试。",
    ),
    "pack_wrong": ("This code gives no chances in this draw.", "这个码不能兑换本活动的抽奖机会。"),
    "pack_not_yours": ("This code belongs to another account.", "这个抽奖码属于其他账号。"),
    "pack_too_many": (
        "Please use some of your chances first, and keep this code.",
        "请先使用已有的抽奖机会，再来兑换。",
    ),
    "pack_wait": (
        "Too many tries. Please try again in {minutes} min.",
        "尝试次数过多，请 {minutes} 分钟后再试。",
    ),
    "pack_failed": ("We could not check your code. Please try again.", "暂时无法验证抽奖码，请重试。"),
}
# A campaign that replaces the second text of a pair, and not the first, has its own words for both.
# One of log format 1 cannot replace the first.
STAND_INS = {"no_chances_yet": "no_chances", "pack_needed": "no_chances", "last_day": "valid_until"}

TEXTS = {
    language: {
        name: pair[at]
        for name, pair in (_ENGLISH_AND_CHINESE | DRAWING_AND_CLAIM_TEXTS | EXCHANGE_TEXTS).items()
    }
    for at, language in enumerate(("en", "zh"))
}
# A grid's page has these in place of the texts that speak of a wheel.
GRID_TEXTS = {
    "en": {
        "ready": "Where will the light stop?",
        "odds_note": "Odds are for each spin, while stock and limits allow. The cells do not show them.",
    },
    "zh": {
        "ready": "点一点，试试手气！",
        "odds_note": "以上为每次抽奖的概率，受库存和中奖次数限制，与格子数量无关。",
    },
}
