SELECT auction, bidder, price, date_time, extra
FROM windowed_bid
WHERE (date_time / 10000, price) IN (SELECT date_time / 10000, MAX(price) FROM windowed_bid GROUP BY 1);
