"""The wheel's built-in texts. A campaign may replace any of them."""

_ENGLISH_AND_CHINESE = {
    "spin": ("Spin", "立即抽奖"),
    "spin_again": ("Spin again", "再抽一次"),
    "retry": ("Try again", "重试"),
    "wheel": ("Prize wheel", "抽奖转盘"),
    "no_prize": ("No prize", "谢谢参与"),
    "ready": ("Give the wheel a spin!", "转一转，试试手气！"),
    "spinning": ("Spinning…", "正在抽奖…"),
    "won": ("You won: {prize}", "恭喜你获得：{prize}"),
    "consolation": ("A little something for you: {prize}", "送你一份小礼物：{prize}"),
    "lost": ("No prize this time. Thanks for playing!", "这次没有中奖，感谢参与！"),
    "chances": ("Chances left: {count}", "剩余抽奖机会：{count} 次"),
    "no_chances": ("You have no chances left for now. Thanks for playing!", "暂时没有抽奖机会了，感谢参与！"),
    "come_back": ("That is all for today. Come back on {time}.", "今天的抽奖已用完，请于 {time} 再来。"),
    "all_drawn": ("Every draw has been taken. Thanks for coming!", "抽奖名额已用完，感谢关注！"),
    "not_started": ("Not long now! We start on {time}.", "活动将于 {time} 开始，敬请期待！"),
    "outside_hours": ("We are open {hours} each day. See you then!", "活动每天 {hours} 开放，到时见！"),
    "paused": ("We are taking a short break. Please come back soon.", "活动暂停中，请稍后再来。"),
    "ended": ("This draw has ended. Thanks for coming!", "活动已结束，感谢关注！"),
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
    "copy": ("Copy code", "复制兑换码"),
    "copied": ("Copied", "已复制"),
    "qr": ("QR code", "二维码"),
    "odds": ("Prizes and odds", "奖品与中奖概率"),
    "odds_note": (
        "Odds are for each spin, while stock and limits allow. A slice's size does not show them.",
        "以上为每次抽奖的概率，受库存和中奖次数限制，与扇区大小无关。",
    ),
    "by_moment": ("At a secret moment", "幸运时刻开出"),
    "by_consolation": ("If you win nothing else", "未中奖时赠送"),
    "sold_out": ("All gone", "已抽完"),
    "terms": ("Terms", "活动规则"),
    "no_script": ("Turn on JavaScript to play.", "请启用 JavaScript 后参与。"),
}

TEXTS = {
    language: {name: pair[at] for name, pair in _ENGLISH_AND_CHINESE.items()}
    for at, language in enumerate(("en", "zh"))
}
