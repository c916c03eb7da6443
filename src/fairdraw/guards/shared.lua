-- Rate limits and evidence for one batch, over two generations of one bounded store.
-- KEYS: the young hash, the old hash. ARGV: every trail's new step, end to end; and one MessagePack
-- array of window, evidence bytes, generation bytes, entry overhead, seconds kept, visits, marks to set.
-- A visit is {time, mark to read, trails}; a trail is {field, limit, step size, bytes kept, is evidence}.
-- Each answer is {0, mark, evidence...} or {the refusing trail's place, milliseconds to wait}.
local young, old = KEYS[1], KEYS[2]
local window, evidence, generation, overhead, kept, visits, marks = unpack(cmsgpack.unpack(ARGV[2]))

local fields, values, sizes, changed = {}, {}, {}, {}
local function want(field)
  if not values[field] then
    values[field] = ''
    fields[#fields + 1] = field
  end
end
local read = 0
for _, visit in ipairs(visits) do
  want(visit[2])
  for _, trail in ipairs(visit[3]) do
    want(trail[1])
    trail[3], read = string.sub(ARGV[1], read + 1, read + trail[3]), read + trail[3]
  end
end
if #fields > 0 then
  local new, aged = redis.call('HMGET', young, unpack(fields)), redis.call('HMGET', old, unpack(fields))
  for at, field in ipairs(fields) do
    values[field] = new[at] or aged[at] or ''
    sizes[field] = new[at] and #new[at]
  end
end

local answers = {}
for number, visit in ipairs(visits) do
  local answer
  for place, trail in ipairs(visit[3]) do
    local steps, span = values[trail[1]], trail[2] * #trail[3]
    if span > 0 and span <= #steps then
      local age = visit[1] - struct.unpack('>d', steps, #steps - span + 1)
      if math.abs(age) < window then
        changed[trail[1]] = true
        if not answer or window - age > answer[2] then answer = { place, window - age } end
      end
    end
  end
  if not answer then
    answer = { 0, values[visit[2]] ~= '' }
    for _, trail in ipairs(visit[3]) do
      local steps = string.sub(values[trail[1]] .. trail[3], -trail[4])
      values[trail[1]], changed[trail[1]] = steps, true
      if trail[5] then answer[#answer + 1] = string.sub(steps, -evidence) end
    end
  end
  answers[number] = answer
end
for _, mark in ipairs(marks) do values[mark[1]], changed[mark[1]] = mark[2], true end

local writes, added = {}, 0
for field in pairs(changed) do
  writes[#writes + 1] = field
  writes[#writes + 1] = values[field]
  added = added + #values[field] - (sizes[field] or -overhead)
end
if #writes > 0 then
  redis.call('HSET', young, unpack(writes))
  redis.call('EXPIRE', young, kept)
  if redis.call('HINCRBY', young, 'bytes', added) > generation then
    redis.call('UNLINK', old)
    redis.call('RENAME', young, old)
  end
end
return answers
