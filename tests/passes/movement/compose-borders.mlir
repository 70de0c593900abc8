// AFTER:
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%a: tensor<?x?xf32, #kk.shape<m, n>>, %b: tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?x?xf32, #kk.shape<m, n>> attributes {device = "cpu", parameters = ["a", "b"]} {
    %0 = arith.mul %a, %b : tensor<?x?xf32, #kk.shape<m, n>>
    %1 = arith.constant 1 : i64
    %2 = shape.extent {value = #kk<m>} : i64
    %3 = hlo.splat %2 : (i64) -> tensor<?x?xi64, #kk.shape<m, n>>
    %4 = hlo.splat %1 : (i64) -> tensor<?x?xi64, #kk.shape<m, n>>
    %5 = math.remainder %4, %3 : tensor<?x?xi64, #kk.shape<m, n>>
    %6 = hlo.positions : tensor<?xi64, #kk.shape<m>>
    %7 = hlo.view %6 {index = [#kk<$0>]} : (tensor<?xi64, #kk.shape<m>>) -> tensor<?x?xi64, #kk.shape<m, n>>
    %8 = arith.sub %7, %5 : tensor<?x?xi64, #kk.shape<m, n>>
    %9 = arith.constant 0 : i64
    %10 = hlo.splat %9 : (i64) -> tensor<?x?xi64, #kk.shape<m, n>>
    %11 = arith.lt %8, %10 : (tensor<?x?xi64, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>) -> tensor<?x?xi1, #kk.shape<m, n>>
    %12 = arith.add %8, %3 : tensor<?x?xi64, #kk.shape<m, n>>
    %13 = arith.select %11, %12, %8 : (tensor<?x?xi1, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>) -> tensor<?x?xi64, #kk.shape<m, n>>
    %14 = hlo.addresses %0 : (tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?x?xi64, #kk.shape<m, n>>
    %15 = hlo.view %14 {index = [#kk<0>, #kk<$1>]} : tensor<?x?xi64, #kk.shape<m, n>>
    %16 = hlo.stride %0 {axis = 0} : (tensor<?x?xf32, #kk.shape<m, n>>) -> i64
    %17 = hlo.splat %16 : (i64) -> tensor<?x?xi64, #kk.shape<m, n>>
    %18 = arith.mul %13, %17 : tensor<?x?xi64, #kk.shape<m, n>>
    %19 = arith.add %10, %18 : tensor<?x?xi64, #kk.shape<m, n>>
    %20 = arith.constant 1 : i1
    %21 = hlo.splat %20 : (i1) -> tensor<?x?xi1, #kk.shape<m, n>>
    %22 = mem.gather %21, %15, %19 {has_borders = true} : (tensor<?x?xi1, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>) -> tensor<?x?xf32, #kk.shape<m, n>>
    %23 = shape.extent {value = #kk<n>} : i64
    %24 = hlo.splat %23 : (i64) -> tensor<?x?xi64, #kk.shape<m, n>>
    %25 = math.remainder %4, %24 : tensor<?x?xi64, #kk.shape<m, n>>
    %26 = hlo.positions : tensor<?xi64, #kk.shape<n>>
    %27 = hlo.view %26 {index = [#kk<$1>]} : (tensor<?xi64, #kk.shape<n>>) -> tensor<?x?xi64, #kk.shape<m, n>>
    %28 = arith.sub %27, %25 : tensor<?x?xi64, #kk.shape<m, n>>
    %29 = arith.lt %28, %10 : (tensor<?x?xi64, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>) -> tensor<?x?xi1, #kk.shape<m, n>>
    %30 = arith.add %28, %24 : tensor<?x?xi64, #kk.shape<m, n>>
    %31 = arith.select %29, %30, %28 : (tensor<?x?xi1, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>) -> tensor<?x?xi64, #kk.shape<m, n>>
    %32 = hlo.addresses %22 : (tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?x?xi64, #kk.shape<m, n>>
    %33 = hlo.view %32 {index = [#kk<$0>, #kk<0>]} : tensor<?x?xi64, #kk.shape<m, n>>
    %34 = hlo.stride %22 {axis = 1} : (tensor<?x?xf32, #kk.shape<m, n>>) -> i64
    %35 = hlo.splat %34 : (i64) -> tensor<?x?xi64, #kk.shape<m, n>>
    %36 = arith.mul %31, %35 : tensor<?x?xi64, #kk.shape<m, n>>
    %37 = arith.add %10, %36 : tensor<?x?xi64, #kk.shape<m, n>>
    %38 = mem.gather %21, %33, %37 {has_borders = true} : (tensor<?x?xi1, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>, tensor<?x?xi64, #kk.shape<m, n>>) -> tensor<?x?xf32, #kk.shape<m, n>>
    func.return %38 : tensor<?x?xf32, #kk.shape<m, n>>
  }
}
// CHECK: hlo.addresses %a
// CHECK: %[[A:.*]] = mem.gather
// CHECK: hlo.addresses %b
// CHECK: %[[B:.*]] = mem.gather
// CHECK-NEXT: %[[Y:.*]] = arith.mul %[[A]], %[[B]]
// CHECK-NEXT: func.return %[[Y]]
