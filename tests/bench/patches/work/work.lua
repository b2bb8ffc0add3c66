-- Tables, strings, closures and sorting, for as many rounds as the argument says.
local function words(count, seed)
  local list = {}
  for i = 1, count do
    seed = (seed * 1103515245 + 12345) % 2147483648
    list[i] = string.format("w%x", seed % 5000)
  end
  return list
end

local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local sum = 0
for round = 1, tonumber(arg[1]) do
  local list, counts = words(4000, round), {}
  for word in table.concat(list, " "):gmatch("%w+") do
    counts[word] = (counts[word] or 0) + 1
  end
  table.sort(list, function(a, b) return a < b end)
  local _, message = pcall(error, list[1]:upper():rep(3))
  sum = sum + counts[list[1]] + size(tree(11)) + #message
end
print(sum)
