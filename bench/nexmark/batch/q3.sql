SELECT name, city, state, auction.id
FROM auction JOIN person ON auction.seller = person.id
WHERE category = 10 AND state IN ('or', 'id', 'ca');
