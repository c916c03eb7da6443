from tests.api.shop import refusal
from tests.support.scanner import scan


def test_image_is_drawn_for_a_code_that_does_not_exist(shop):
    def post(**options):
        return shop.admin.post("/v1/codes/image", json={"code": "4821 0937 5516", **options})

    svg, png = post(), post(kind="code128", format="png")

    assert svg.headers["content-type"].startswith("image/svg+xml")
    assert (png.headers["content-type"], png.headers["cache-control"]) == ("image/png", "no-store")
    assert [scan(svg.content), scan(png.content)] == [("qr", "482109375516"), ("code128", "482109375516")]
    assert refusal(post(kind="ean")) == (400, "invalid_request")
    assert shop.anonymous.get("/openapi.json").json()["paths"]["/v1/codes/image"]["post"]["responses"]["200"]
