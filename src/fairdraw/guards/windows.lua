-- Rate limits and evidence for one batch, over two generations of one bounded store.
-- KEYS: the young hash, the old hash. ARGV: windows, marks, window length, evidence bytes, generation bytes,
-- entry overhead, seconds kept.
-- A window is 9 bytes of field, its kind (0 account, 1 device, 2 address), 4 bytes of limit, and its new hit,
-- which begins with the time. Each account begins a request. A mark is an account's field, and 0 or 1.
-- Only a request with news is answered: {its number, 0, mark, evidence...} or
-- {its number, the refusing window's place, milliseconds to wait}.
local young, old, windows, marks = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
local window_ms, evidence, generation, overhead = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local sub, decode = string.sub, struct.unpack

-- Parallel arrays, since a table for each window would cost more than the look-ups. A request's first entry
-- is the field of its account's mark.
local fields, limits, hits, starts = {}, {}, {}, {}
local count, read = 0, 1
while read < #windows do
  local field, kind, limit = decode('>c9BI4', windows, read)
  if kind == 0 then
    count = count + 1
    fields[count], limits[count], hits[count], starts[#starts + 1] = field .. 's', 0, '', count
  end
  local size = kind == 2 and 8 or 20
  count = count + 1
  fields[count], limits[count], hits[count] = field, limit, sub(windows, read + 14, read + 13 + size)
  read = read + 14 + size
end
starts[#starts + 1] = count + 1

local values, sizes = {}, {}
if count > 0 then
  local new, aged = redis.call('HMGET', young, unpack(fields)), redis.call('HMGET', old, unpack(fields))
  for at = 1, count do
    local value = new[at] or aged[at]
    if value then values[fields[at]], sizes[fields[at]] = value, new[at] and #value end
  end
end

local writes, written, places, added = {}, 0, {}, 0
local function store(field, value)
  local place = places[field]
  if place then
    added = added + #value - #writes[place]
  else
    written, added = written + 2, added + #value - (sizes[field] or -overhead)
    place = written
    places[field], writes[place - 1] = place, field
  end
  writes[place], values[field] = value, value
end

local news = {}
for number = 1, #starts - 1 do
  local first, last = starts[number] + 1, starts[number + 1] - 1
  local marked = (values[fields[first - 1]] or '') ~= ''
  local known, refusal = marked, nil
  for at = first, last do
    local earlier, hit = values[fields[at]], hits[at]
    if earlier then
      known = known or #hit > 8
      local span = limits[at] * #hit
      if span > 0 and span <= #earlier then
        local age = decode('>d', hit) - decode('>d', earlier, #earlier - span + 1)
        if math.abs(age) < window_ms then
          store(fields[at], earlier)
          if not refusal or window_ms - age > refusal[3] then refusal = { number, at - first + 1, window_ms - age } end
        end
      end
    end
  end
  local answer = refusal or (known and { number, 0, marked and 1 or 0 })
  for at = first, refusal and 0 or last do
    local earlier, window = values[fields[at]], hits[at]
    local is_evidence = #window > 8
    if earlier then
      window = sub(earlier .. window, -math.max(limits[at] * #window, is_evidence and evidence or 0))
    end
    store(fields[at], window)
    if answer and is_evidence then answer[#answer + 1] = sub(window, -evidence) end
  end
  if answer then news[#news + 1] = answer end
end
for at = 1, #marks, 10 do
  store(sub(marks, at, at + 8) .. 's', string.rep('1', string.byte(marks, at + 9)))
end

if written > 0 then
  redis.call('HSET', young, unpack(writes))
  redis.call('EXPIRE', young, ARGV[7])
  if redis.call('HINCRBY', young, 'bytes', added) > generation then
    redis.call('UNLINK', old)
    redis.call('RENAME', young, old)
  end
end
return news
