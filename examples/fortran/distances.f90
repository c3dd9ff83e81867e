! The distances of points from the origin, computed on Fortran's own arrays with no copy.
!
!     gfortran -O2 distances.f90 $(pkg-config --libs ndfuse) -o distances

! The part of ndfuse.h that this program uses. Handles are of type c_ptr.
module ndfuse
    use, intrinsic :: iso_c_binding
    implicit none

    integer(c_int32_t), parameter :: ndf_api_version = 1000, ndf_auto = 0, ndf_float64 = 12, ndf_exclusive = 2
    integer(c_int32_t), parameter :: ndf_op_add = 3, ndf_op_square = 17, ndf_op_sqrt = 19

    type, bind(c) :: ndf_operand
        integer(c_int32_t) :: kind = 1
        type(c_ptr) :: array = c_null_ptr
        integer(c_int64_t) :: integer = 0
        real(c_double) :: real = 0, imag = 0
    end type

    interface
        integer(c_int32_t) function ndf_open(api_version, device, result) bind(c)
            import
            integer(c_int32_t), value :: api_version
            character(kind=c_char), optional, intent(in) :: device(*)
            type(c_ptr), intent(out) :: result
        end function

        integer(c_int32_t) function ndf_wrap(runtime, dtype, ndim, shape, data, bytes, flags, release, context, &
                                             result) bind(c)
            import
            type(c_ptr), value :: runtime, data, context
            integer(c_int32_t), value :: dtype, ndim, flags
            integer(c_int64_t), intent(in) :: shape(*)
            integer(c_size_t), value :: bytes
            type(c_funptr), value :: release
            type(c_ptr), intent(out) :: result
        end function

        integer(c_int32_t) function ndf_map(op, dtype, count, operands, result) bind(c)
            import
            integer(c_int32_t), value :: op, dtype, count
            type(ndf_operand), intent(in) :: operands(*)
            type(c_ptr), intent(out) :: result
        end function

        integer(c_int32_t) function ndf_reduce(op, dtype, array, count, axes, flags, result) bind(c)
            import
            integer(c_int32_t), value :: op, dtype, count, flags
            type(c_ptr), value :: array
            integer(c_int32_t), intent(in) :: axes(*)
            type(c_ptr), intent(out) :: result
        end function

        integer(c_int32_t) function ndf_read(array, data, bytes) bind(c)
            import
            type(c_ptr), value :: array, data
            integer(c_size_t), value :: bytes
        end function

        integer(c_int32_t) function ndf_free(array) bind(c)
            import
            type(c_ptr), value :: array
        end function

        integer(c_int32_t) function ndf_close(runtime) bind(c)
            import
            type(c_ptr), value :: runtime
        end function

        type(c_ptr) function ndf_last_error() bind(c)
            import
        end function

        subroutine puts(text) bind(c)
            import
            type(c_ptr), value :: text
        end subroutine
    end interface

contains

    subroutine check(status)
        integer(c_int32_t), intent(in) :: status
        if (status == 0) return
        call puts(ndf_last_error())
        stop 1
    end subroutine
end module

program distances
    use ndfuse
    implicit none

    integer, parameter :: n = 5000
    real(c_double), target :: points(3, n), lengths(n)
    type(c_ptr) :: runtime, wrapped, squares, sums, roots
    integer :: i

    do i = 1, n
        points(:, i) = [2, 3, 6] * i
    end do
    call check(ndf_open(ndf_api_version, result=runtime))

    ! In C order the shape is reversed. We promise not to write the points, so operations on them can wait and fuse.
    call check(ndf_wrap(runtime, ndf_float64, 2, [integer(c_int64_t) :: n, 3], c_loc(points), c_sizeof(points), &
                        ndf_exclusive, c_null_funptr, c_null_ptr, wrapped))
    call check(ndf_map(ndf_op_square, ndf_auto, 1, [ndf_operand(array=wrapped)], squares))
    call check(ndf_reduce(ndf_op_add, ndf_auto, squares, 1, [1], 0, sums))
    call check(ndf_map(ndf_op_sqrt, ndf_auto, 1, [ndf_operand(array=sums)], roots))
    call check(ndf_free(squares))
    call check(ndf_free(sums))
    call check(ndf_read(roots, c_loc(lengths), c_sizeof(lengths)))

    print '(a, f0.1)', 'farthest: ', maxval(lengths)
    print '(a, i0)', 'unlike norm2: ', count(abs(lengths / norm2(points, dim=1) - 1) > 1e-14)

    call check(ndf_free(roots))
    call check(ndf_free(wrapped))
    call check(ndf_close(runtime))
end program
